#include "task/strides.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/views.h"

namespace landrace::front {
namespace {

// The axes from the outermost in memory to the innermost, if they fill it exactly once.
std::optional<std::vector<int>> DenseOrder(const InputLayout& layout) {
  std::vector<int> order(layout.shape.size());
  std::iota(order.begin(), order.end(), 0);
  // The stride of an axis of size 1 means nothing.
  const auto rank = [&](int axis) {
    return layout.shape[axis] == 1 ? INT64_MAX : layout.strides[axis];
  };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) > rank(b); });
  int64_t expected = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (layout.shape[*axis] > 1 && layout.strides[*axis] != expected) return std::nullopt;
    expected *= layout.shape[*axis];
  }
  return order;
}

int64_t SpannedElements(const InputLayout& layout) {
  int64_t span = 1;
  for (size_t axis = 0; axis < layout.shape.size(); ++axis) {
    const int64_t steps = layout.shape[axis] - 1;
    if (steps > 0 && layout.strides[axis] > (rules::kMaxStoredElements - span) / steps) {
      Fail("these strides span more than the limit of 2^40 elements");
    }
    span += steps * layout.strides[axis];
  }
  return span;
}

}  // namespace

void LayOut(TaskInput& input, std::vector<int64_t> strides) {
  for (int64_t stride : strides) {
    if (stride < 0) Fail("the stride {} is negative; strides count elements, from 0", stride);
  }
  InputLayout layout{input.type.shape, std::move(strides)};
  std::optional<std::vector<int>> order = DenseOrder(layout);
  if (order) {
    std::vector<int> longer = *order;
    std::erase_if(longer, [&](int axis) { return layout.shape[axis] == 1; });
    if (std::is_sorted(longer.begin(), longer.end())) return;
    input.type.shape.clear();
    for (int axis : *order) input.type.shape.push_back(layout.shape[axis]);
  } else {
    input.type.shape = {SpannedElements(layout)};
  }
  input.layout = std::move(layout);
}

const Shape& VisibleShape(const TaskInput& input) {
  return input.layout ? input.layout->shape : input.type.shape;
}

Tensor AsVisible(const Tensor& memory, const TaskInput& input) {
  if (!input.layout) return memory;
  const InputLayout& layout = *input.layout;
  const std::vector<Index> axes = NewAxes(layout.shape);
  std::vector<Index> index;
  if (const std::optional<std::vector<int>> order = DenseOrder(layout)) {
    for (int axis : *order) index.push_back(axes[axis]);
  } else {
    index.emplace_back();
    for (size_t axis = 0; axis < axes.size(); ++axis)
      index[0] = index[0] + axes[axis] * layout.strides[axis];
  }
  return Read(memory, layout.shape, std::move(index));
}

Tensor AsStored(const Tensor& visible, const TaskInput& input) {
  if (!input.layout) return visible;
  const std::optional<std::vector<int>> order = DenseOrder(*input.layout);
  if (!order) {
    Fail(
        "'{}' cannot be updated, as its strides leave gaps or overlap; declare the whole tensor "
        "that it is part of",
        input.name);
  }
  return Permute(visible, *order);
}

}  // namespace landrace::front
