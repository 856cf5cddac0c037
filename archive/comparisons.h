// What a task's comparisons with PyTorch have shown, across resumes and `run --from`.
#pragma once

#include <optional>
#include <string>

#include "archive/store.h"

namespace landrace {

// The run's fold lists the events of a task's comparisons under this name, as it does a journal's.
std::string ComparisonJournal(const TaskState& task);

// The disagreement that holds against the task's best kernel, if any. A kernel that has once
// disagreed always does. The fault may be the trace's, so the latest verdict also holds against
// another kernel, until that has agreed. One from an earlier run has the id 0, and holds until
// this run has a verdict.
absl::StatusOr<std::optional<proto::Outcome>> StandingDisagreement(const Store& store,
                                                                   const TaskState& task);

// The event that hands a task's disagreement, if it has one, to task `heir` of a new run.
absl::StatusOr<std::optional<proto::Event>> BequeathedDisagreement(const Store& store,
                                                                   const TaskState& task, int heir);

}  // namespace landrace
