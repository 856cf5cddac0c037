// The coordinator's loop: takes the calls that other threads have posted, and gives the dispatcher
// its turn.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

#include "coordinator/dispatcher.h"
#include "coordinator/workload_shelf.h"

namespace landrace {

using Instant = std::chrono::steady_clock::time_point;
using Seconds = std::chrono::duration<double>;

class Coordinator {
 public:
  explicit Coordinator(DispatchRules rules = {}) : dispatcher_(std::move(rules), shelf_) {}

  // From any thread.

  // The call runs once, in a later turn. It gets Unavailable instead if there will be none.
  using Call = std::function<void(absl::StatusOr<Dispatcher*>)>;
  void Post(Call call);
  // The same, but it waits for the outcome.
  absl::Status Await(const std::function<absl::Status(Dispatcher&)>& call);
  WorkloadShelf& shelf() { return shelf_; }

  // From the one thread that uses the campaigns.

  Dispatcher& dispatcher() { return dispatcher_; }
  // Waits some milliseconds for calls, and does all that is due. True now and then, when its caller
  // should do whatever it does many times a second.
  bool Turn();
  // Takes turns until the campaign is over, and gives its status. An error of `tend` stops it.
  absl::Status Run(Campaign& campaign, const std::function<absl::Status()>& tend);
  // Tells workers that no more work will come, and waits a moment until all have heard.
  void Dismiss();
  // Makes every call fail, and those that wait return.
  void Close();

 private:
  std::vector<Call> Collect();

  WorkloadShelf shelf_;
  Dispatcher dispatcher_;
  Instant last_turn_ = std::chrono::steady_clock::now();
  Instant next_sweep_;

  std::mutex mutex_;  // Guards those below.
  std::condition_variable posted_;
  std::vector<Call> calls_;
  bool closed_ = false;
};

}  // namespace landrace
