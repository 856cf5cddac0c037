#include "task/size_rules.h"

#include <algorithm>
#include <cmath>

#include "task/graph_rules.h"
#include "task/mistake.h"

namespace landrace::rules {
namespace {

void CheckLayoutSpan(const TaskInput& input) {
  int64_t room = input.type.elements() - 1;
  for (size_t axis = 0; axis < input.layout->shape.size(); ++axis) {
    const int64_t steps = input.layout->shape[axis] - 1;
    const int64_t stride = input.layout->strides[axis];
    if (stride < 0 || (steps > 0 && stride > room / steps)) {
      front::Fail("an input's strides lead outside its memory");
    }
    room -= steps * stride;
  }
}

void CheckRunTimeAxis(const Task& task, std::optional<int> axis, const Shape& shape) {
  if (axis && (!task.run_time || *axis < 0 || *axis >= std::ssize(shape))) {
    front::Fail("a run-time axis names no axis, or there is no run-time dim");
  }
}

}  // namespace

void CountElements(const Node& node, int64_t& total) {
  total += node.type.elements();
  if (total > int64_t{1} << 58) front::Fail("the operations have over 2^58 elements in all");
}

void CheckAddress(const View& view, const Shape& source) {
  const auto size = [](int64_t value) { return std::abs(static_cast<double>(value)); };
  double reach = 0;
  for (size_t axis = 0; axis < source.size(); ++axis) {
    const Index& index = view.index[axis];
    reach = reach * size(source[axis]) + std::max(size(index.min()), size(index.max()));
  }
  if (reach > 0x1p60) front::Fail("this reaches over 2^60 elements outside its source");
}

void CheckTensorSizes(const Task& task) {
  if (task.dims.size() > kMaxEntries || task.inputs.size() > kMaxEntries ||
      task.outputs.size() > 2 * kMaxEntries) {
    front::Fail("it has more than {} dims, inputs, outputs or updates", kMaxEntries);
  }
  if (const auto& dim = task.run_time;
      dim && (dim->low() < 1 || dim->high() < dim->low() || dim->high() > kMaxNodeElements)) {
    front::Fail("the range of its run-time dim is malformed");
  }
  for (const TaskInput& input : task.inputs) {
    if (input.layout) CheckLayoutSpan(input);
    CheckRunTimeAxis(task, input.run_time_axis,
                     input.layout ? input.layout->shape : input.type.shape);
  }
  for (const TaskOutput& output : task.outputs) {
    CheckRunTimeAxis(task, output.run_time_axis, output.type.shape);
  }
}

}  // namespace landrace::rules
