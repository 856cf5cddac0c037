// The search for one task: turns answers into events, and the state into jobs.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "archive/profile.h"
#include "archive/store.h"
#include "coordinator/baseline.h"
#include "coordinator/errand.h"
#include "coordinator/finals.h"
#include "emitters/portfolio.h"
#include "proto/coordinator.pb.h"
#include "task/task.h"

namespace landrace {

class KnowledgeLink;

// What a lease is for.
struct Job {
  int64_t candidate = 0;
  proto::Purpose purpose = proto::PURPOSE_SEARCH;
  uint64_t round = 0;
};

// What the searches of one run share. All but the store may be null.
struct SearchSupplies {
  Store& store;
  KnowledgeLink* knowledge = nullptr;
  LlmLink* llm = nullptr;
  const Errand* errand = nullptr;
};

// All that it decides is in the store, so a new one carries on wherever another was cut off.
class TaskSearch {
 public:
  TaskSearch(const SearchSupplies& supplies, int index, Task task);
  TaskSearch(const TaskSearch&) = delete;
  TaskSearch& operator=(const TaskSearch&) = delete;

  // Binds the task to this device's model, unless it is bound. It may fail the task.
  absl::Status Start(const proto::Device& device);
  // Does what is due: stops, asks for the finalists to be measured again, or names the winner.
  absl::Status Advance();
  // Logs the clock, before the search is set aside.
  absl::Status Pause();

  // For a worker that holds `held` jobs. It is outstanding until it is answered or its round ends.
  absl::StatusOr<std::optional<Job>> NextJob(int held);
  absl::StatusOr<proto::Request> RequestFor(const Job& job);
  // It changes only with the round.
  proto::Workload MakeWorkload() const;

  // How many candidates a worker should hold.
  int Depth();
  // Several searches can each Draft on a thread of its own, while their stores see nothing but
  // one LogDraft at a time. That is worth it while fewer than `wanted` are ready.
  bool MayDraft(int wanted) const;
  void Draft();
  absl::Status LogDraft();

  // A job of an earlier round is ignored.
  absl::Status Record(const Job& job, const std::string& card, proto::Result result);
  // The workload cannot run: another baseline is tried, or the task fails.
  absl::Status GiveUpWorkload(const std::string& cause);
  // Moves the budget's clock by time on a worker.
  void Charge(double seconds);

  // Whether it has work for one more worker than these.
  bool WantsWorker(int crew) const;
  // Whether it does nothing but wait for a model.
  bool OnlyWaits() const;
  // Whether its emitters had nothing just now, and may have if they are asked again.
  bool Casting() const;

  const TaskState& state() const { return state_; }
  double search_seconds() const { return seconds_; }
  // It grows whenever the outstanding jobs are no longer wanted.
  uint64_t round() const { return round_; }

 private:
  absl::Status Log(proto::Event event);
  absl::Status Bind(const proto::Device& device, const GivenKernel& baseline, std::string note);
  absl::Status ProposeGivenKernels();
  absl::Status MakePortfolio();
  void BeginRound();
  bool HasRoom(int64_t beyond = 0) const;
  absl::Status Propose(bool opening_only);
  proto::StopReason ReasonToStop() const;
  absl::Status Stop(proto::StopReason reason);
  absl::Status Reopen();
  bool AskForCounters();
  absl::Status Conclude();
  absl::Status Fail(const std::string& cause);
  std::string WhyNoWinner() const;
  const proto::Settings& settings() const { return store_.state().settings(); }

  Store& store_;
  KnowledgeLink* const knowledge_;
  const Errand* const errand_;
  const int index_;
  const Task task_;
  const TaskState& state_;
  const SearchView view_;
  Rng rng_;

  std::optional<Portfolio> portfolio_;  // Once the knowledge base has advised.
  std::optional<Profiler> profiler_;
  std::vector<GivenKernel> given_;
  double limit_ms_ = 0;
  double seconds_;

  uint64_t round_ = 0;
  std::deque<int64_t> proposed_;  // Unanswered, and not yet handed out.
  std::deque<Job> follow_ups_;    // Jobs of other purposes, likewise.
  int searching_ = 0;             // Outstanding jobs of each of those two kinds.
  int following_up_ = 0;
  FailedFinalists failed_finalists_;
  Emission draft_;
  std::map<int64_t, proto::Kernel> drafted_;  // Of those in `proposed_` that were just made.
  bool dry_ = false;                          // The emitters had nothing when they were last asked.
  bool asked_in_vain_ = false;                // And that was since the last Advance.
  int depth_ = 0;
  int64_t depth_stale_at_ = 0;  // In evaluations.
};

}  // namespace landrace
