// A task with a run-time dim, in the one form that serves every size.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "task/status.h"
#include "task/task.h"

namespace landrace {

// Whatever grows with the dim has it as its outermost axis, and each slice along it is computed
// from the same slice of its operands. So a smaller size is a prefix of every tensor and of the
// work.
struct Batched {
  Task task;  // At `capacity`, with its nodes' axes reordered. Its memory is laid out as before.
  std::string dim;
  int64_t capacity = 1;
  int64_t tuned = 1;  // The size that it is searched at.
  // For each node, the elements that one more of the dim adds; 0 if it does not grow.
  std::vector<int64_t> growth;
};

// For a task with a graph and a run-time dim. InvalidArgument says what mixes the slices.
absl::StatusOr<Batched> AsBatched(const Task& task);

}  // namespace landrace
