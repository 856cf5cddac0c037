// What a task's comparisons with PyTorch have shown, across resumes.
#pragma once

#include <optional>
#include <string>

#include "archive/store.h"

namespace landrace {

// The run's fold lists the events of a task's comparisons under this name, as it does a journal's.
std::string ComparisonJournal(const TaskState& task);

// The disagreement that holds against the task's best kernel, if any. A kernel that has once
// disagreed always does. The fault may be the trace's, so the latest verdict also holds against
// another kernel, until that has agreed.
absl::StatusOr<std::optional<proto::Outcome>> StandingDisagreement(const Store& store,
                                                                   const TaskState& task);

}  // namespace landrace
