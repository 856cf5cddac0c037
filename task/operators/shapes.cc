// Reshaping, slicing, joining, padding and gathering.

#include <algorithm>

#include "task/graph_rules.h"
#include "task/operators/compositions.h"

namespace landrace::front {
namespace {

// Replaces a -1 by the size that makes `elements` in all.
Shape InferSize(Shape shape, int64_t elements) {
  const auto unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown == shape.end()) return shape;
  *unknown = 1;
  const bool fits = rules::Fits(shape, elements) && elements % ElementCount(shape) == 0;
  *unknown = fits ? elements / ElementCount(shape) : -1;
  return shape;
}

// Axes first .. end - 1 give way to `sizes`.
Tensor Regroup(const Tensor& x, int first, int end, const Shape& sizes) {
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  for (int64_t size : InferSize(sizes, CountAlong(x, AxisRange(first, end)))) shape.push_back(size);
  shape.insert(shape.end(), x.shape().begin() + end, x.shape().end());
  return Reshape(x, shape);
}

Tensor Flattened(const Tensor& x) { return Regroup(x, 0, x.rank(), {-1}); }

Tensor FlattenAxes(const Call& call) {
  const Tensor x = call.input();
  if (x.rank() == 0) return Flattened(x);
  const int first = call.axis("start_dim", x.rank());
  const int last = call.axis("end_dim", x.rank());
  if (first > last) Fail("'start_dim' comes after 'end_dim'");
  return Regroup(x, first, last + 1, {-1});
}

Tensor UnflattenAxis(const Call& call) {
  const int axis = call.axis("dim", call.input().rank());
  return Regroup(call.input(), axis, axis + 1, call.integers("sizes"));
}

Tensor PermuteAxes(const Call& call) {
  const Tensor x = call.input();
  if (std::ssize(call.axes("dims", x.rank())) != x.rank()) {
    Fail("it needs an order for all {} axes of {}", x.rank(), x.Describe());
  }
  std::vector<int> order;
  for (int64_t axis : call.integers("dims")) order.push_back(ResolveAxis(axis, x.rank()));
  return Permute(x, order);
}

Tensor TransposeMatrix(const Call& call) {
  const Tensor x = call.input();
  if (x.rank() > 2) Fail("{} is not a matrix; use transpose()", x.Describe());
  return x.rank() == 2 ? Transpose(x, 0, 1) : x;
}

Tensor MoveAxis(const Call& call) {
  const Tensor x = call.input();
  const int source = call.axis("source", x.rank());
  std::vector<int> order = AxisRange(0, x.rank());
  order.erase(order.begin() + source);
  order.insert(order.begin() + call.axis("destination", x.rank()), source);
  return Permute(x, order);
}

Tensor Expand(const Call& call) {
  const Tensor x = call.input();
  Shape shape = call.integers("size");
  for (int back = 1; back <= std::min<int64_t>(x.rank(), std::ssize(shape)); ++back) {
    if (shape.end()[-back] == -1) shape.end()[-back] = x.size(x.rank() - back);
  }
  return BroadcastTo(x, shape);
}

int64_t Multiplied(int64_t size, int64_t count) {
  NewAxes({size, count});
  return size * count;
}

Tensor Repeat(const Call& call) {
  Tensor x = call.input();
  Shape shape = call.integers("repeats");
  if (std::ssize(shape) < x.rank()) {
    if (call.name() == "repeat") Fail("it needs a count for each axis of {}", x.Describe());
    shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  }
  while (x.rank() < std::ssize(shape)) x = Unsqueeze(x, 0);
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] = Multiplied(x.size(axis), shape[axis]);
  std::vector<Index> index = NewAxes(shape);
  for (int axis = 0; axis < x.rank(); ++axis) index[axis] = index[axis] % x.size(axis);
  return Read(x, shape, index);
}

Tensor RepeatInterleave(const Call& call) {
  const Tensor x = call.has("dim") ? call.input() : Flattened(call.input());
  const int axis = call.has("dim") ? call.axis("dim", x.rank()) : 0;
  Shape shape = x.shape();
  shape[axis] = Multiplied(shape[axis], call.integer("repeats"));
  std::vector<Index> index = NewAxes(shape);
  index[axis] = index[axis] / call.integer("repeats");
  return Read(x, shape, index);
}

Tensor Narrowed(const Tensor& x, int axis, int64_t start, int64_t length) {
  const int64_t first = start < 0 ? start + x.size(axis) : start;
  if (first < 0 || first + length > x.size(axis)) {
    Fail("{} elements from {} do not fit axis {} of {}", length, start, axis, x.Describe());
  }
  return Slice(x, axis, first, length);
}

Tensor SelectOne(const Call& call) {
  const int axis = call.axis("dim", call.input().rank());
  return Squeeze(Narrowed(call.input(), axis, call.integer("index"), 1), {axis});
}

Tensor Flipped(const Tensor& x, int axis) {
  return Slice(x, axis, x.size(axis) - 1, x.size(axis), -1);
}

Tensor Flip(const Call& call) {
  Tensor x = call.input();
  for (int axis : call.axes("dims", x.rank())) x = Flipped(x, axis);
  return x;
}

Tensor Roll(const Call& call) {
  Tensor x = call.has("dims") ? call.input() : Flattened(call.input());
  const Shape shifts = call.integers("shifts");
  const Shape axes = call.has("dims") ? call.integers("dims") : Shape{0};
  if (shifts.size() != axes.size()) Fail("it needs one shift for each axis");
  for (size_t k = 0; k < axes.size(); ++k) {
    const int axis = ResolveAxis(axes[k], x.rank());
    std::vector<Index> index = AxisVariables(x.shape());
    index[axis] = (index[axis] - shifts[k]) % x.size(axis);
    x = Read(x, x.shape(), index);
  }
  return Reshape(x, call.input().shape());
}

Tensor PadWithCopies(const Tensor& x, int axis, int64_t before, int64_t after,
                     const std::string& mode) {
  const int64_t size = x.size(axis);
  const int64_t most = mode == "reflect" ? size - 1 : mode == "circular" ? size : INT64_MAX;
  if (std::min(before, after) < 0 || std::max(before, after) > most) {
    Fail("'{}' cannot pad an axis of size {} by {} and {}", mode, size, before, after);
  }
  const int64_t step = mode == "reflect" ? -1 : mode == "circular" ? 1 : 0;
  std::vector<Tensor> parts = {x};
  if (before > 0) {
    parts.insert(parts.begin(),
                 Slice(x, axis, step > 0 ? size - before : -step * before, before, step));
  }
  if (after > 0) parts.push_back(Slice(x, axis, step > 0 ? 0 : size - 1 + step, after, step));
  return Concatenate(parts, axis);
}

Tensor Pad(const Call& call) {
  Tensor x = call.input();
  const Shape widths = call.integers("pad");
  if (widths.size() % 2 != 0 || std::ssize(widths) / 2 > x.rank()) {
    Fail("'pad' needs a pair of widths for each of the last axes of {}", x.Describe());
  }
  const std::string& mode = call.choice("mode", {"constant", "reflect", "replicate", "circular"});
  for (int k = 0; 2 * k < std::ssize(widths); ++k) {
    const int axis = x.rank() - 1 - k;
    const auto pair = widths.begin() + 2L * k;
    if (mode != "constant") {
      x = PadWithCopies(x, axis, pair[0], pair[1], mode);
      continue;
    }
    Shape shape = x.shape();
    shape[axis] += pair[0] + pair[1];
    std::vector<Index> index = NewAxes(shape);
    index[axis] = index[axis] - pair[0];
    x = Read(x, shape, index, call.has("value") ? call.real("value") : 0.0);
  }
  return x;
}

// The result of joining casts to one type has that type.
Tensor Joined(const std::vector<Tensor>& parts, int axis) {
  const Tensor whole = Concatenate(parts, axis);
  const auto same_cast = [&](const Tensor& x) {
    return x.is_cast && x.dtype() == parts[0].dtype();
  };
  return std::all_of(parts.begin(), parts.end(), same_cast) ? CastTo(whole, parts[0].dtype())
                                                            : whole;
}

Tensor Cat(const Call& call) {
  const std::vector<Tensor> parts = call.tensors("tensors");
  return Joined(parts, call.axis("dim", parts[0].rank()));
}

Tensor Stack(const Call& call) {
  std::vector<Tensor> parts = call.tensors("tensors");
  const Tensor first = parts[0];
  const int axis = call.axis("dim", first.rank() + 1);
  for (Tensor& part : parts) {
    if (part.shape() != first.shape())
      Fail("{} and {} differ in shape", first.Describe(), part.Describe());
    part = Unsqueeze(part, axis);
  }
  return Joined(parts, axis);
}

Shape EqualLengths(int64_t total, int64_t length) {
  if (length < 1 || CeilDiv(total, length) > 1000) Fail("it must give from 1 to 1000 parts");
  Shape lengths(total / length, length);
  if (total % length != 0) lengths.push_back(total % length);
  return lengths;
}

// `split`, `chunk` and `unbind` differ in how they give the parts' lengths.
Value SplitUp(const Call& call) {
  const Tensor x = call.input();
  const int axis = call.axis("dim", x.rank());
  const int64_t total = x.size(axis);
  Shape lengths;
  if (call.name() == "chunk") {
    const int64_t chunks = call.integer("chunks");
    lengths = EqualLengths(total, chunks > 0 ? CeilDiv(total, chunks) : 0);
  } else if (call.name() == "unbind") {
    lengths = EqualLengths(total, 1);
  } else {
    lengths = call.integers("split_size");
    if (!call["split_size"].is_sequence()) lengths = EqualLengths(total, lengths[0]);
  }
  std::vector<Value> parts;
  int64_t start = 0;
  for (int64_t length : lengths) {
    const Tensor part = Narrowed(x, axis, start, length);
    parts.emplace_back(call.name() == "unbind" ? Squeeze(part, {axis}) : part);
    start += length;
  }
  if (start != total) Fail("the sizes add up to {}, but the axis has {}", start, total);
  return Value::Sequence(std::move(parts));
}

Tensor Triangle(const Call& call) {
  const Tensor x = call.input();
  if (x.rank() < 2) Fail("{} needs at least 2 axes", x.Describe());
  const std::vector<Index> axes = AxisVariables(x.shape());
  const Index above = axes.end()[-1] - axes.end()[-2] - call.integer("diagonal");
  return Read(x, x.shape(), axes, 0.0, {call.name() == "triu" ? above : above * -1});
}

// The subscript that applies `item` to the axis `dim` of the input.
std::vector<Value> SubscriptAlong(const Call& call, const Value& item) {
  std::vector<Value> items(call.axis("dim", call.input().rank()),
                           Value::Sequence({{}, {}, {}}, Value::Kind::kSlice));
  items.push_back(item);
  return items;
}

Tensor Scattered(const Call& call) {
  const Value item =
      call.name() == "select_scatter"
          ? Value(Tensor(call.integer("index")))
          : Value::Sequence({call["start"], call["end"], call["step"]}, Value::Kind::kSlice);
  return WithPart(call.input(), SubscriptAlong(call, item), call.tensor("src"));
}

// The strides are over the input's elements in row-major order.
Tensor AsStrided(const Call& call) {
  const Tensor x = Flattened(call.input());
  const Shape shape = call.integers("size");
  const Shape strides = call.integers("stride");
  if (shape.size() != strides.size()) Fail("it needs one stride for each size");
  const std::vector<Index> axes = NewAxes(shape);
  Index position = call.integer("storage_offset");
  for (size_t k = 0; k < axes.size(); ++k) {
    NewAxes({shape[k], std::max<int64_t>(std::abs(strides[k]), 1)});
    position = position + axes[k] * strides[k];
  }
  if (position.min() < 0 || position.max() >= x.size(0)) {
    Fail("it would read elements {} to {} of {}", position.min(), position.max(), x.size(0));
  }
  return Read(x, shape, {position});
}

Tensor IndexSelect(const Call& call) {
  const Tensor index = call.tensor("index");
  if (index.rank() > 1) Fail("the index must have one axis, but is {}", index.Describe());
  return Subscript(call.graph(), call.input(), SubscriptAlong(call, Flattened(index))).tensor;
}

Tensor Embedding(const Call& call) {
  const Tensor table = call.tensor("weight");
  const Tensor ids = call.input();
  if (table.rank() != 2) Fail("the weight must have 2 axes, but is {}", table.Describe());
  Shape shape = ids.shape();
  shape.push_back(table.size(1));
  return Gather(table, shape, {0, NewAxes(shape).back()}, {0}, {Unsqueeze(ids, ids.rank())});
}

}  // namespace

std::span<const Function> ShapeFunctions() {
  using C = const Call&;
  static constexpr Function kTable[] = {
      {"reshape view", "input, *shape",
       [](C c) { return Regroup(c.input(), 0, c.input().rank(), c.integers("shape")); }},
      {"reshape_as view_as", "input, other",
       [](C c) { return Reshape(c.input(), c.tensor("other").shape()); }},
      {"flatten", "input, start_dim=0, end_dim=-1", FlattenAxes},
      {"unflatten", "input, dim, sizes", UnflattenAxis},
      {"squeeze", "input, dim=None",
       [](C c) { return Squeeze(c.input(), c.axes("dim", c.input().rank())); }},
      {"unsqueeze", "input, dim",
       [](C c) { return Unsqueeze(c.input(), c.axis("dim", c.input().rank() + 1)); }},
      {"permute", "input, *dims", PermuteAxes},
      {"transpose swapaxes", "input, dim0, dim1",
       [](C c) {
         const int rank = c.input().rank();
         return Transpose(c.input(), c.axis("dim0", rank), c.axis("dim1", rank));
       }},
      {"t", "input", TransposeMatrix},
      {"movedim", "input, source, destination", MoveAxis},
      {"contiguous clone detach", "input", [](C c) { return c.input(); }},
      {"expand broadcast_to", "input, *size", Expand},
      {"expand_as", "input, other",
       [](C c) { return BroadcastTo(c.input(), c.tensor("other").shape()); }},
      {"repeat tile", "input, *repeats", Repeat},
      {"repeat_interleave", "input, repeats, dim=None", RepeatInterleave},
      {"narrow", "input, dim, start, length",
       [](C c) {
         return Narrowed(c.input(), c.axis("dim", c.input().rank()), c.integer("start"),
                         c.integer("length"));
       }},
      {"select", "input, dim, index", SelectOne},
      {"select_scatter", "input, src, dim, index", Scattered},
      {"slice_scatter", "input, src, dim=0, start=None, end=None, step=1", Scattered},
      {"as_strided", "input, size, stride, storage_offset=0", AsStrided},
      {"flip", "input, *dims", Flip},
      {"roll", "input, shifts, dims=None", Roll},
      {"pad", "input, pad, mode='constant', value=None", Pad},
      {"cat concat concatenate", "tensors, dim=0", Cat},
      {"stack", "tensors, dim=0", Stack},
      {"split", "input, split_size, dim=0", SplitUp},
      {"chunk", "input, chunks, dim=0", SplitUp},
      {"unbind", "input, dim=0", SplitUp},
      {"tril triu", "input, diagonal=0", Triangle},
      {"gather", "input, dim, index",
       [](C c) {
         return GatherAlong(c.input(), c.axis("dim", c.input().rank()), c.tensor("index"));
       }},
      {"index_select", "input, dim, index", IndexSelect},
      {"embedding", "input, weight", Embedding},
  };
  return kTable;
}

}  // namespace landrace::front
