#include "coordinator/lease_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace landrace {

LeaseTable::LeaseTable(uint64_t epoch, Seconds timeout)
    : epoch_(epoch), timeout_(timeout), next_lease_(epoch) {}

std::string LeaseTable::Join(const std::string& card, Instant now) {
  std::string worker = fmt::format("{:x}-{}", epoch_, ++joined_);
  workers_[worker] = {card, now};
  return worker;
}

std::string LeaseTable::CardOf(const std::string& worker) const {
  const auto found = workers_.find(worker);
  return found == workers_.end() ? "" : found->second.card;
}

void LeaseTable::Leave(const std::string& worker) { workers_.erase(worker); }

std::vector<uint64_t> LeaseTable::Heartbeat(const std::string& worker,
                                            const std::vector<uint64_t>& held, Instant now) {
  workers_.at(worker).heard = now;
  std::vector<uint64_t> unwanted;
  for (const uint64_t id : held) {
    const auto found = leases_.find(id);
    if (found == leases_.end()) {
      unwanted.push_back(id);
      continue;
    }
    // A worker that comes back keeps what nobody else has taken. Otherwise the first report wins.
    Entry& entry = found->second;
    if (unheld_.erase(id) > 0) entry.holder = worker;
    if (entry.holder == worker) entry.renewed = now;
  }
  return unwanted;
}

std::vector<proto::Lease> LeaseTable::Take(const std::string& worker, int count, Instant now) {
  workers_.at(worker).heard = now;
  std::vector<proto::Lease> taken;
  for (; count > 0 && !unheld_.empty(); --count) {
    Entry& entry = leases_.at(unheld_.extract(unheld_.begin()).value());
    entry.holder = worker;
    entry.renewed = now;
    taken.push_back(entry.lease);
  }
  return taken;
}

void LeaseTable::Expire(Instant now) {
  std::erase_if(workers_, [&](const auto& worker) { return now - worker.second.heard > timeout_; });
  for (auto& [id, entry] : leases_) {
    if (entry.holder.empty() || now - entry.renewed <= timeout_) continue;
    entry.holder.clear();
    unheld_.insert(id);
  }
}

void LeaseTable::Add(const Job& job, proto::Lease lease) {
  const uint64_t id = next_lease_++;
  lease.set_id(id);
  leases_[id] = {.job = job, .lease = std::move(lease)};
  unheld_.insert(id);
}

std::optional<Job> LeaseTable::Close(uint64_t lease) {
  const auto closed = leases_.extract(lease);
  if (closed.empty()) return std::nullopt;
  unheld_.erase(lease);
  return closed.mapped().job;
}

void LeaseTable::CancelAll() {
  leases_.clear();
  unheld_.clear();
}

int LeaseTable::WorkersHeardSince(Instant since) const {
  return static_cast<int>(std::count_if(workers_.begin(), workers_.end(), [&](const auto& worker) {
    return worker.second.heard >= since;
  }));
}

}  // namespace landrace
