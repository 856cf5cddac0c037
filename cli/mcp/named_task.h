// The task that --task and a run's folder name together.
#pragma once

#include "archive/store.h"
#include "cli/campaigns/loader.h"

namespace landrace {

bool HoldsARun(const Flag& folder);

// For `invocation.task`, a file that has exactly one task.
absl::StatusOr<LoadedCampaign> LoadNamedTask(const Invocation& invocation);

// `invocation.task` is the name of one of the run's tasks, or a file with the same task. A run with
// one task needs neither.
absl::StatusOr<int> FindNamedTask(const Store& store, const Invocation& invocation);

}  // namespace landrace
