// A run-time dim, as the generator sees it: task/batching.h has made it the outermost axis of all
// that grows, so a kernel only has to stop early.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace landrace {

struct RunTimeScale {
  std::string dim;              // Empty for a task whose dims are all fixed.
  int64_t capacity = 1;         // The size that the graph has, and that indices are simplified for.
  int64_t tuned = 1;            // The size that schedules are chosen for.
  std::vector<int64_t> growth;  // For each node, the elements that one more of the dim adds.

  int64_t GrowthOf(int node) const { return growth.empty() ? 0 : growth[node]; }
};

// How many of something there are: cdiv(dim * each, over) * times. With `each` 0 it is fixed.
struct GrowingCount {
  int64_t each = 1;
  int64_t over = 1;
  int64_t times = 1;
};

}  // namespace landrace
