// What a run takes over from an earlier one's archive.
#pragma once

#include <functional>
#include <string>

#include "archive/store.h"
#include "task/task.h"

namespace landrace {

// Its one entry is a proto::Heritage.
std::string HeritageJournal(int index);

// Proposes the elites that `run --from` left for a bound task, after its given kernels. Those from
// the same device model, task and baseline come with their results; the others are unanswered.
// It does nothing once the task has an evaluation, or for a task without a heritage.
absl::Status InheritElites(const Store& store, int index, const Task& task,
                           const std::function<absl::Status(proto::Event)>& log);

}  // namespace landrace
