// Inputs with `strides:`. Such an input is plain memory to the graph, and a view gives it its
// shape, so nothing after the front end knows of strides. Mistakes are thrown.
#pragma once

#include <cstdint>
#include <vector>

#include "task/task.h"
#include "task/tensor.h"

namespace landrace::front {

// Changes the input's type to that of its memory: the same axes in another order where the strides
// only permute them, and otherwise one axis. Row-major strides change nothing.
void LayOut(TaskInput& input, std::vector<int64_t> strides);

// The shape that `compute` and callers see.
const Shape& VisibleShape(const TaskInput& input);
Tensor AsVisible(const Tensor& memory, const TaskInput& input);
// The inverse, for an update. It refuses strides that leave gaps or overlap.
Tensor AsStored(const Tensor& visible, const TaskInput& input);

}  // namespace landrace::front
