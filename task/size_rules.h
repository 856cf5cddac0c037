// The bounds that keep sums and products of a task's sizes within 64 bits. Mistakes are thrown.
#pragma once

#include <cstdint>

#include "task/task.h"

namespace landrace::rules {

inline constexpr size_t kMaxEntries = 1000;  // Of dims, inputs, outputs or updates.

// Adds a node to the count of a graph's elements.
void CountElements(const Node& node, int64_t& total);

// A masked view may point far outside its source, and its address is computed all the same.
void CheckAddress(const View& view, const Shape& source);

// The counts of tensors, their strides and the run-time dim. Each type must be known to fit.
void CheckTensorSizes(const Task& task);

}  // namespace landrace::rules
