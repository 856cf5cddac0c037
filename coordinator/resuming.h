// What a stored run needs before it goes on.
#pragma once

#include <vector>

#include "archive/store.h"

namespace landrace {

// The stopped tasks that these settings give more to do, and those that a worker could not run.
absl::StatusOr<std::vector<int>> TasksToReopen(const RunState& state,
                                               const proto::Settings& settings);

// Logs the settings, reopens those tasks, and brings the best files up to date.
absl::Status PrepareToResume(Store& store, const proto::Settings& settings);

// The target and model that a worker on this machine must have, as far as they are settled.
proto::Device RequiredDevice(const RunState& state);

}  // namespace landrace
