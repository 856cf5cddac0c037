// Which inputs a graph tests for NaN or infinity, as `nan_to_num` and `isnan` do. Only there must a
// kernel handle them: elsewhere `fmaxf`, or a skipped product with 0, may treat them otherwise.
#pragma once

#include <set>

#include "task/task.h"

namespace landrace {

// Positions in Task::inputs, of generated floating tensors with no `range`.
struct TestedInputs {
  std::set<size_t> for_nan;
  std::set<size_t> for_infinity;
};

TestedInputs FindTestedInputs(const Task& task);

}  // namespace landrace
