// The search for one task: turns answers into events, and the state into new work.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "archive/profile.h"
#include "archive/store.h"
#include "coordinator/baseline.h"
#include "coordinator/best_file.h"
#include "coordinator/dispatcher.h"
#include "emitters/portfolio.h"
#include "task/task.h"

namespace landrace {

// All that it decides is in the store, so a new one carries on wherever another was cut off.
class TaskSearch {
 public:
  TaskSearch(Store& store, Dispatcher& dispatcher, int index, Task task,
             Advisor* advisor = nullptr);
  TaskSearch(const TaskSearch&) = delete;
  TaskSearch& operator=(const TaskSearch&) = delete;

  // Logs the answers, and moves the budget's clock.
  absl::Status Record(const Mail& mail);
  // Does what is due: binds the task to a device, proposes, stops, measures the finalists again or
  // names the winner. It returns within a fraction of a second.
  absl::Status Advance(const Mail& mail);
  // Logs the clock, before an exit.
  absl::Status Pause();

  const TaskState& state() const { return state_; }
  double search_seconds() const { return seconds_; }
  // Whether Advance has more to do without any news.
  bool busy() const { return busy_; }

 private:
  absl::Status Log(proto::Event event);
  absl::Status LogAnswer(const Answer& answer);
  absl::Status Start(const proto::Device& device);
  absl::Status Bind(const proto::Device& device, const GivenKernel& baseline, std::string note);
  absl::Status PublishWorkload();
  absl::Status GiveUpBaseline(const std::string& cause);
  proto::StopReason ReasonToStop() const;
  absl::Status Stop(proto::StopReason reason);
  absl::Status Reopen();
  absl::Status Feed(int workers);
  absl::StatusOr<bool> OfferNext(int workers);
  absl::Status Offer(int64_t id, proto::Purpose purpose);
  absl::StatusOr<bool> OfferCounters();
  absl::Status Conclude();
  absl::Status Fail(const std::string& cause);
  std::string WhyNoWinner() const;
  const proto::Settings& settings() const { return store_.state().settings(); }

  Store& store_;
  Dispatcher& dispatcher_;
  const int index_;
  const Task task_;
  const TaskState& state_;
  const SearchView view_;
  Rng rng_;

  std::optional<Portfolio> portfolio_;  // Once started.
  std::optional<Profiler> profiler_;
  std::vector<GivenKernel> given_;
  std::string workload_;
  double limit_ms_ = 0;
  std::deque<int64_t> to_reissue_;  // Proposed earlier, and never answered.
  int failed_finalists_ = 0;
  bool awaiting_counters_ = false;
  bool busy_ = false;

  double seconds_;
  std::optional<Instant> last_tick_;  // From the first result on.
};

}  // namespace landrace
