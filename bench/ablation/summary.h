// The figures of an ablation, as docs/ablations.md defines them.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "bench/ablation/methods.h"

namespace landrace {

using AblationJson = nlohmann::ordered_json;

// For one task or more, with two seeds or more. Intervals are over the tasks' means, or over the
// seeds of a lone task.
AblationJson SummariseTasks(const std::vector<TaskCourses>& tasks);

// The task's own summary, with what it cost and the figures of each seed.
AblationJson DescribeTask(const TaskCourses& task);

}  // namespace landrace
