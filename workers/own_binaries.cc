#include "workers/own_binaries.h"

#include <utility>

#include "workers/oracle/own_kernels.h"

namespace landrace {

bool OwnBinaries::Entry::finished() const {
  return outcome.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

void OwnBinaries::Adopt(const Given& given) {
  if (given.empty()) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& entry) { return entry.second.handed_over; });
  for (const proto::OwnBinary& own : given) {
    std::promise<absl::StatusOr<proto::Binary>> promise;
    promise.set_value(own.binary());
    entries_.try_emplace(own.key(), Entry{promise.get_future(), true});
  }
}

OwnBinaries::Outcome OwnBinaries::Find(const proto::LaunchPlan& plan, const proto::Device& device) {
  const std::lock_guard lock(mutex_);
  Outcome& outcome = entries_[plan.SerializeAsString()].outcome;
  if (!outcome.valid()) outcome = std::async(std::launch::async, CompileOwn, plan, device);
  return outcome;
}

void OwnBinaries::Order(const proto::LaunchPlan& plan, const proto::Device& device) {
  Find(plan, device);
}

absl::StatusOr<proto::Binary> OwnBinaries::Get(const proto::LaunchPlan& plan,
                                               const proto::Device& device) {
  return Find(plan, device).get();
}

void OwnBinaries::HandOver(Given& compiled) {
  const std::lock_guard lock(mutex_);
  for (auto& [key, entry] : entries_) {
    if (!entry.finished() || std::exchange(entry.handed_over, true) || !entry.outcome.get().ok())
      continue;
    proto::OwnBinary& own = *compiled.Add();
    own.set_key(key);
    *own.mutable_binary() = *entry.outcome.get();
  }
}

}  // namespace landrace
