// Indexing and slicing, as task/value.h declares them.

#include <algorithm>

#include "task/mistake.h"
#include "task/value.h"
#include "task/views.h"

namespace landrace::front {
namespace {

struct Stretch {
  int64_t start = 0;
  int64_t count = 1;
  int64_t step = 1;
};

// Python's rules.
Stretch ResolveSlice(const Value& slice, int64_t size) {
  const auto given = [&](size_t k) { return slice.items[k].kind != Value::Kind::kNone; };
  const int64_t step = given(2) ? std::clamp(slice.items[2].AsInteger(), -size - 1, size + 1) : 1;
  if (step == 0) Fail("a slice's step cannot be 0");
  const int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](size_t k, int64_t otherwise) {
    if (!given(k)) return otherwise;
    const int64_t value = slice.items[k].AsInteger();
    return std::clamp(value < 0 ? value + size : value, low, low + size);
  };
  const int64_t start = bound(0, step > 0 ? 0 : size - 1);
  const int64_t stop = bound(1, step > 0 ? size : -1);
  const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
  return {start, CeilDiv(distance, std::abs(step)), step};
}

int64_t ResolvePosition(const Value& item, int64_t size) {
  const int64_t position = item.AsInteger();
  if (position < -size || position >= size) {
    Fail("the index {} is out of range for a size of {}", position, size);
  }
  return position < 0 ? position + size : position;
}

// What numbers, slices, None and ... pick. An axis that a tensor indexes stays whole.
struct Selection {
  Selection(const Tensor& x, std::vector<Value> items) {
    const auto count = [&](Value::Kind kind) {
      return std::count_if(items.begin(), items.end(),
                           [&](const Value& v) { return v.kind == kind; });
    };
    if (count(Value::Kind::kEllipsis) > 1) Fail("an index can have only one '...'");
    if (count(Value::Kind::kEllipsis) == 0) items.emplace_back(Value::Kind::kEllipsis);
    const int64_t skipped = x.rank() - (std::ssize(items) - 1 - count(Value::Kind::kNone));
    if (skipped < 0) Fail("too many indices for {}", x.Describe());
    for (const Value& item : items) {
      if (item.kind == Value::Kind::kNone) {
        shape.push_back(1);
      } else if (item.kind == Value::Kind::kEllipsis) {
        for (int64_t k = 0; k < skipped; ++k) Keep({.count = x.shape()[stretches.size()]});
      } else {
        Pick(item, x.shape()[stretches.size()]);
      }
    }
  }

  void Keep(const Stretch& stretch) {
    stretches.push_back(stretch);
    result_axes.push_back(static_cast<int>(shape.size()));
    shape.push_back(stretch.count);
  }

  void Pick(const Value& item, int64_t size) {
    if (item.is_number()) {
      stretches.push_back({.start = ResolvePosition(item, size)});
      result_axes.push_back(-1);
    } else if (item.kind == Value::Kind::kSlice) {
      Keep(ResolveSlice(item, size));
      if (shape.back() == 0) Fail("the slice of an axis of size {} is empty", size);
    } else {
      gathered_axes.push_back(static_cast<int>(shape.size()));
      gathers.push_back(item);
      Keep({.count = size});
    }
  }

  Shape shape;
  std::vector<Stretch> stretches;  // For each axis of x.
  std::vector<int> result_axes;    // For each axis of x; -1 if it is dropped.
  std::vector<int> gathered_axes;  // Of the result.
  std::vector<Value> gathers;
};

Tensor IndexTensor(GraphBuilder& graph, const Value& item, int64_t size) {
  if (item.kind == Value::Kind::kList && !item.items.empty()) {
    std::vector<Tensor> entries;
    for (const Value& entry : item.items) {
      entries.push_back(Full(graph, {1}, ResolvePosition(entry, size), DType::kI64));
    }
    return Concatenate(entries, 0);
  }
  const Tensor index = item.AsOperand();
  if (index.dtype() == DType::kBool) {
    Fail("a bool index would give a shape that depends on the data; use where() or masked_fill()");
  }
  if (!IsInteger(index.dtype()) || !graph.MayBeNegative(index.id)) return index;
  graph.NoteIndex(index.id, size);
  return Where(Less(index, 0), index + size, index);
}

// The indices' common shape replaces their axes if those are neighbours, and otherwise goes first.
Tensor GatherSelected(const Tensor& x, const Selection& selection) {
  const std::vector<int>& axes = selection.gathered_axes;
  std::vector<Tensor> indices;
  for (size_t k = 0; k < axes.size(); ++k) {
    indices.push_back(IndexTensor(*x.graph, selection.gathers[k], x.size(axes[k])));
  }
  const Shape common = BroadcastShape(indices);
  const int place = axes.back() - axes[0] + 1 == std::ssize(axes) ? axes[0] : 0;
  Shape shape;
  std::vector<Index> index(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axis == place) shape.insert(shape.end(), common.begin(), common.end());
    if (std::find(axes.begin(), axes.end(), axis) != axes.end()) continue;
    index[axis] = Index::Variable(static_cast<int>(shape.size()), x.size(axis));
    shape.push_back(x.size(axis));
  }
  for (Tensor& chooser : indices) {
    Shape padded = chooser.shape();
    padded.resize(padded.size() + shape.size() - place - common.size(), 1);
    chooser = Reshape(chooser, padded);
  }
  return Gather(x, shape, std::move(index), axes, indices);
}

Value SubscriptOfList(const Value& list, const Value& item) {
  const int64_t size = std::ssize(list.items);
  if (item.kind != Value::Kind::kSlice) return list.items[ResolvePosition(item, size)];
  const Stretch stretch = ResolveSlice(item, size);
  std::vector<Value> picked;
  for (int64_t k = 0; k < stretch.count; ++k) {
    picked.push_back(list.items[stretch.start + k * stretch.step]);
  }
  return Value::Sequence(std::move(picked));
}

}  // namespace

Value Subscript(GraphBuilder& graph, const Value& x, const std::vector<Value>& items) {
  const bool of_pair = x.kind == Value::Kind::kPair && items.size() == 1 && items[0].is_number();
  if (of_pair || (x.kind == Value::Kind::kList && items.size() == 1)) {
    return SubscriptOfList(x, items[0]);
  }
  const Tensor source = x.AsTensor(graph);
  const Selection selection(source, items);
  const std::vector<Index> axes = NewAxes(selection.shape);
  std::vector<Index> index;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const Stretch& stretch = selection.stretches[axis];
    const int kept = selection.result_axes[axis];
    index.push_back((kept < 0 ? Index() : axes[kept] * stretch.step) + stretch.start);
  }
  const Tensor picked = Read(source, selection.shape, std::move(index));
  return selection.gathers.empty() ? picked : GatherSelected(picked, selection);
}

Tensor WithPart(const Tensor& x, const std::vector<Value>& items, const Tensor& part) {
  const Selection selection(x, items);
  if (!selection.gathers.empty()) {
    Fail("only numbers and slices can index the left of '='; for a mask use where()");
  }
  const std::vector<Index> axes = AxisVariables(x.shape());
  std::vector<Index> index(selection.shape.size());
  std::vector<Index> mask;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Stretch& stretch = selection.stretches[axis];
    const Index distance = (axes[axis] - stretch.start) * (stretch.step > 0 ? 1 : -1);
    const int64_t step = std::abs(stretch.step);
    mask.insert(mask.end(),
                {distance / step, stretch.count - 1 - distance / step, distance % step * -1});
    if (selection.result_axes[axis] >= 0) index[selection.result_axes[axis]] = distance / step;
  }
  const Tensor typed = IsFloat(x.dtype()) ? Floating(part) : Convert(part, x.dtype());
  const Tensor placed = Read(BroadcastTo(typed, selection.shape), x.shape(), index, 0.0, mask);
  return Where(Region(*x.graph, x.shape(), mask), placed, x);
}

}  // namespace landrace::front
