// A dim with a `range`, and the tasks that it makes of one file. Mistakes are thrown.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "task/sizes.h"
#include "task/task.h"

namespace landrace::front {

struct DimRange {
  std::string name;
  int line = 0;
  int64_t low = 1;
  int64_t high = 1;
  std::vector<int64_t> tune_at;  // Ascending, and not empty.
};

// `set` replaces `tune_at`.
DimRange ReadDimRange(const Yaml& entry, const Sizes& earlier, std::optional<int64_t> set);

// One task for each size under `tune_at`. `build` reads the file with the dim at a size.
std::vector<Task> TasksOverRange(const DimRange& range, const std::function<Task(int64_t)>& build);

}  // namespace landrace::front
