// The campaign: a run's tasks in turn, each searched until it has a winner.
#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "archive/store.h"
#include "coordinator/dispatcher.h"
#include "coordinator/local_workers.h"

namespace landrace {

class KnowledgeLink;

struct Progress {
  int task = 0;
  double search_seconds = 0;
  int workers = 0;
};

struct Campaign {
  Store& store;
  Dispatcher& dispatcher;
  LocalWorkers& local_workers;
  const std::atomic<bool>& interrupted;
  std::function<void(const Progress&)> watch;  // Called many times a second.
  KnowledgeLink* knowledge = nullptr;
};

// The stopped tasks that these settings give more to do, and those that a worker could not run.
absl::StatusOr<std::vector<int>> TasksToReopen(const RunState& state,
                                               const proto::Settings& settings);

// Logs the settings, reopens those tasks, and brings the best files up to date.
absl::Status PrepareToResume(Store& store, const proto::Settings& settings);

// The target and model that the run's workers must have, as far as they are settled.
proto::Device RequiredDevice(const RunState& state);

// Returns once every task is finished, with or without a winner. An interruption gives Cancelled.
// However it ends, another call carries on from there.
absl::Status RunCampaign(const Campaign& campaign);

}  // namespace landrace
