#include "coordinator/coordinator.h"

#include <algorithm>
#include <future>
#include <utility>

namespace landrace {
namespace {

constexpr std::chrono::milliseconds kSweepInterval(25);
constexpr std::chrono::milliseconds kBusyPatience(1);
constexpr Seconds kDismissalPatience(1.5);
// A longer gap means that this process was suspended, for which no worker or budget should pay.
constexpr double kLongestTickSeconds = 1;

absl::Status Closing() { return absl::UnavailableError("the coordinator is stopping"); }

}  // namespace

bool Coordinator::Turn() {
  const std::vector<Call> calls = Collect();
  const Instant now = std::chrono::steady_clock::now();
  dispatcher_.Tick(
      std::min(Seconds(now - std::exchange(last_turn_, now)).count(), kLongestTickSeconds));
  for (const Call& call : calls) call(&dispatcher_);
  dispatcher_.Acknowledge();
  const bool sweeps = now >= next_sweep_;
  if (sweeps) {
    dispatcher_.Sweep();
    next_sweep_ = now + kSweepInterval;
  }
  dispatcher_.AdvanceSearches();
  dispatcher_.Feed();
  return sweeps;
}

absl::Status Coordinator::Run(Campaign& campaign, const std::function<absl::Status()>& tend) {
  dispatcher_.Add(campaign);
  while (!campaign.over()) {
    if (Turn() && !campaign.over()) campaign.Stop(tend());
  }
  return campaign.status();
}

std::vector<Coordinator::Call> Coordinator::Collect() {
  const Instant until =
      dispatcher_.busy() ? std::chrono::steady_clock::now() + kBusyPatience : next_sweep_;
  std::unique_lock lock(mutex_);
  posted_.wait_until(lock, until, [&] { return !calls_.empty(); });
  return std::exchange(calls_, {});
}

void Coordinator::Post(Call call) {
  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    return call(Closing());
  }
  calls_.push_back(std::move(call));
  posted_.notify_one();
}

absl::Status Coordinator::Await(const std::function<absl::Status(Dispatcher&)>& call) {
  const auto outcome = std::make_shared<std::promise<absl::Status>>();
  Post([outcome, &call](const absl::StatusOr<Dispatcher*>& dispatcher) {
    outcome->set_value(dispatcher.ok() ? call(**dispatcher) : dispatcher.status());
  });
  return outcome->get_future().get();
}

void Coordinator::Dismiss() {
  dispatcher_.Dismiss();
  const auto end = std::chrono::steady_clock::now() + kDismissalPatience;
  while (dispatcher_.workers() > 0 && std::chrono::steady_clock::now() < end) Turn();
}

void Coordinator::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const std::vector<Call> calls = std::exchange(calls_, {});
  lock.unlock();
  for (const Call& call : calls) call(Closing());
  dispatcher_.Close(Closing());
}

}  // namespace landrace
