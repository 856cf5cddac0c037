#include "task/views.h"

#include <fmt/format.h>

#include <algorithm>

#include "task/graph_rules.h"
#include "task/mistake.h"

namespace landrace::front {
namespace {

Tensor AddView(const Tensor& x, const Shape& shape, View view, std::vector<NodeId> indices = {}) {
  indices.insert(indices.begin(), x.id);
  Tensor result = x;
  result.id = x.graph->Add({std::move(view), {x.dtype(), shape}, std::move(indices)});
  result.is_scalar = x.is_scalar && shape.empty();
  return result;
}

// Each run of axes is regrouped on its own, which keeps the other axes' indices plain.
std::vector<Index> ReshapeIndex(const Shape& from, const Shape& to) {
  const std::vector<Index> axes = NewAxes(to);
  std::vector<Index> index;
  for (size_t next = 0; index.size() < from.size();) {
    Shape run = {from[index.size()]};
    Index position;
    for (int64_t covered = 1; covered != ElementCount(run);) {
      if (covered > ElementCount(run)) {
        run.push_back(from[index.size() + run.size()]);
        continue;
      }
      position = position * to[next] + axes[next];
      covered *= to[next++];
    }
    for (const Index& part : Unflatten(position, run)) index.push_back(part);
  }
  return index;
}

}  // namespace

std::string ShapeText(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::vector<Index> NewAxes(const Shape& shape) {
  if (!rules::Fits(shape, rules::kMaxNodeElements)) {
    Fail("{} is not a possible shape: sizes are at least 1, with up to {} axes and 2^52 elements",
         ShapeText(shape), rules::kMaxRank);
  }
  return AxisVariables(shape);
}

Tensor Read(const Tensor& x, const Shape& shape, std::vector<Index> index, const Scalar& fill,
            std::vector<Index> mask) {
  return AddView(x, shape, {.index = std::move(index), .mask = std::move(mask), .fill = fill});
}

Tensor Gather(const Tensor& x, const Shape& shape, std::vector<Index> index,
              const std::vector<int>& axes, const std::vector<Tensor>& indices) {
  View view{.index = std::move(index)};
  std::vector<NodeId> operands;
  for (size_t k = 0; k < axes.size(); ++k) {
    if (!IsInteger(indices[k].dtype())) {
      Fail("an index must be i32 or i64, but this is {}", indices[k].Describe());
    }
    const int64_t extent = x.size(axes[k]);
    x.graph->NoteIndex(indices[k].id, extent);
    view.index[axes[k]] = Index::Variable(static_cast<int>(shape.size() + k), extent);
    view.gather_extents.push_back(extent);
    operands.push_back(BroadcastTo(indices[k], shape).id);
  }
  return AddView(x, shape, std::move(view), std::move(operands));
}

Tensor GatherAlong(const Tensor& x, int axis, const Tensor& indices) {
  bool fits = indices.rank() == x.rank();
  for (int k = 0; fits && k < x.rank(); ++k) fits = k == axis || indices.size(k) <= x.size(k);
  if (!fits) {
    Fail("the index {} must have the rank of {}, and be no larger but along axis {}",
         indices.Describe(), x.Describe(), axis);
  }
  return Gather(x, indices.shape(), AxisVariables(indices.shape()), {axis}, {indices});
}

Tensor Region(GraphBuilder& graph, const Shape& shape, std::vector<Index> mask) {
  return Read(Full(graph, {}, 1.0, DType::kBool), shape, {}, 0.0, std::move(mask));
}

Shape BroadcastShape(std::span<const Tensor> operands) {
  Shape shape;
  for (const Tensor& x : operands) {
    Shape joined = shape;
    if (x.shape().size() > shape.size()) joined.insert(joined.begin(), x.rank() - shape.size(), 1);
    for (int axis = 0; axis < x.rank(); ++axis) {
      int64_t& size = joined[joined.size() - x.rank() + axis];
      if (size != 1 && x.size(axis) != 1 && size != x.size(axis)) {
        Fail("the shapes {} and {} do not broadcast", ShapeText(shape), ShapeText(x.shape()));
      }
      size = std::max(size, x.size(axis));
    }
    shape = std::move(joined);
  }
  return shape;
}

Tensor BroadcastTo(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::vector<Index> axes = NewAxes(shape);
  const int added = static_cast<int>(shape.size()) - x.rank();
  std::vector<Index> index;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (added < 0 || (x.size(axis) != 1 && x.size(axis) != shape[added + axis])) {
      Fail("the shape {} does not broadcast to {}", ShapeText(x.shape()), ShapeText(shape));
    }
    index.push_back(x.size(axis) == 1 ? 0 : axes[added + axis]);
  }
  return Read(x, shape, std::move(index));
}

Tensor Reshape(const Tensor& x, const Shape& shape) {
  const int64_t elements = ElementCount(x.shape());
  if (!rules::Fits(shape, elements) || ElementCount(shape) != elements) {
    Fail("{} has {} elements, and cannot take the shape {}", x.Describe(), elements,
         ShapeText(shape));
  }
  return Read(x, shape, ReshapeIndex(x.shape(), shape));
}

Tensor Unsqueeze(const Tensor& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return Reshape(x, shape);
}

Tensor Squeeze(const Tensor& x, const std::vector<int>& axes) {
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool listed = std::find(axes.begin(), axes.end(), axis) != axes.end();
    if (!listed || x.size(axis) != 1) shape.push_back(x.size(axis));
  }
  return Reshape(x, shape);
}

Tensor Permute(const Tensor& x, const std::vector<int>& order) {
  Shape shape;
  std::vector<Index> index(order.size());
  for (int axis : order) {
    index[axis] = Index::Variable(static_cast<int>(shape.size()), x.size(axis));
    shape.push_back(x.size(axis));
  }
  return Read(x, shape, std::move(index));
}

Tensor Transpose(const Tensor& x, int a, int b) {
  std::vector<int> order = AxisRange(0, x.rank());
  std::swap(order[a], order[b]);
  return Permute(x, order);
}

Tensor Slice(const Tensor& x, int axis, int64_t start, int64_t count, int64_t step) {
  Shape shape = x.shape();
  shape[axis] = count;
  std::vector<Index> index = NewAxes(shape);
  index[axis] = index[axis] * step + start;
  return Read(x, shape, std::move(index));
}

Tensor Concatenate(const std::vector<Tensor>& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Shape shape = parts[0].shape();
  shape[axis] = 0;
  for (const Tensor& part : parts) {
    Shape others = part.shape();
    if (others.size() == shape.size()) others[axis] = shape[axis];
    if (others != shape) {
      Fail("{} and {} must have the same shape but along axis {}", parts[0].Describe(),
           part.Describe(), axis);
    }
    shape[axis] += part.size(axis);
    NewAxes(shape);
  }
  const DType dtype = CommonType(parts);
  const std::vector<Index> axes = NewAxes(shape);
  Tensor result;
  int64_t start = shape[axis];
  for (size_t k = parts.size(); k-- > 0;) {
    const int64_t end = std::exchange(start, start - parts[k].size(axis));
    std::vector<Index> index = axes;
    index[axis] = axes[axis] - start;
    const Tensor placed = Read(Convert(parts[k], dtype), shape, std::move(index));
    result = end == shape[axis]
                 ? placed
                 : Where(Region(*placed.graph, shape, {axes[axis] - start, end - 1 - axes[axis]}),
                         placed, result);
  }
  return result;
}

Tensor AlongAxis(const Tensor& vector, const Tensor& x, int axis) {
  if (vector.shape() != Shape{x.size(axis)}) {
    Fail("expected the shape [{}], to match axis {} of {}, but found {}", x.size(axis), axis,
         x.Describe(), vector.Describe());
  }
  Shape shape(x.rank(), 1);
  shape[axis] = x.size(axis);
  return Reshape(Widened(vector), shape);
}

}  // namespace landrace::front
