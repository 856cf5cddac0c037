// The figures of warm against cold, as docs/knowledge.md defines them.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "bench/knowledge/arms.h"

namespace landrace {

using WarmJson = nlohmann::ordered_json;

// One task's figures, for each arm and seed.
WarmJson DescribeArms(const std::string& task, const SearchedArms& arms);

// Of what DescribeArms gave for one task or more. Intervals are over the tasks' means, or over the
// seeds of a lone task.
WarmJson RatiosOfArms(const std::vector<WarmJson>& tasks);
// Of the same: warm over cold, without the tasks that a cold search solves at once.
WarmJson SummariseArms(const std::vector<WarmJson>& tasks);

}  // namespace landrace
