// Pooling and convolution: one View with an axis for each axis of the window, then a fold.

#include <algorithm>

#include "task/operators/compositions.h"
#include "task/scalar_ops.h"

namespace landrace::front {
namespace {

// How a window moves along one axis.
struct Sweep {
  int64_t size = 1;  // Of the input.
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t padding = 0;  // Before the first element.
  int64_t dilation = 1;
  int64_t count = 1;  // Of the output.

  int64_t reach() const { return dilation * (kernel - 1) + 1; }

  void CountWindows(int64_t all_padding, bool ceil_mode) {
    const int64_t room = size + all_padding - reach() + (ceil_mode ? stride - 1 : 0);
    if (room < 0) Fail("a window that spans {} does not fit an axis of size {}", reach(), size);
    count = room / stride + 1;
    if (ceil_mode && (count - 1) * stride >= size + padding) --count;
  }
};

// The 2 of "max_pool2d".
int SpatialRank(const Call& call) { return call.name()[call.name().size() - 2] - '0'; }

Tensor SpatialInput(const Call& call) {
  const Tensor x = call.input();
  const int n = SpatialRank(call);
  if (x.rank() != n + 1 && x.rank() != n + 2) {
    Fail("the input needs {} axes (batch, channels, ...), or {} without a batch, but is {}", n + 2,
         n + 1, x.Describe());
  }
  return x;
}

// x's leading axes, then the outputs' positions, then `between`, then the positions in a window.
Shape WindowShape(Shape shape, const std::vector<Sweep>& sweeps, const Shape& between = {}) {
  shape.resize(shape.size() - sweeps.size());
  for (const Sweep& sweep : sweeps) shape.push_back(sweep.count);
  shape.insert(shape.end(), between.begin(), between.end());
  for (const Sweep& sweep : sweeps) shape.push_back(sweep.kernel);
  return shape;
}

Tensor Windows(const Tensor& x, const std::vector<Sweep>& sweeps, const Scalar& fill) {
  const Shape shape = WindowShape(x.shape(), sweeps);
  std::vector<Index> index = NewAxes(shape);
  for (size_t k = 0; k < sweeps.size(); ++k) {
    Index& at = index[x.rank() - sweeps.size() + k];
    at = at * sweeps[k].stride + index[x.rank() + k] * sweeps[k].dilation - sweeps[k].padding;
  }
  index.resize(x.rank());
  return Read(x, shape, index, fill);
}

std::vector<Sweep> PoolSweeps(const Call& call, const Tensor& x, const Shape& dilation) {
  const int n = SpatialRank(call);
  const Shape kernel = call.per_axis("kernel_size", n, 1);
  const Shape stride = call.has("stride") ? call.per_axis("stride", n, 1) : kernel;
  const Shape padding = call.per_axis("padding", n, 0);
  std::vector<Sweep> sweeps;
  for (int k = 0; k < n; ++k) {
    if (padding[k] > kernel[k] / 2)
      Fail("the padding {} is over half the kernel's size {}", padding[k], kernel[k]);
    sweeps.push_back({x.size(x.rank() - n + k), kernel[k], stride[k], padding[k], dilation[k]});
    sweeps.back().CountWindows(2 * padding[k], call.flag("ceil_mode"));
  }
  return sweeps;
}

Tensor MaxPool(const Call& call) {
  const Tensor x = Widened(SpatialInput(call));
  const int n = SpatialRank(call);
  const Tensor windows =
      Windows(x, PoolSweeps(call, x, call.per_axis("dilation", n, 1)), scalar::Lowest(x.dtype()));
  const std::vector<int> axes = AxisRange(x.rank(), x.rank() + n);
  return Squeeze(Reduced(Combiner::kMax, windows, axes), axes);
}

// How many of each window's positions count, along one axis of a tensor of this rank.
Tensor CountedPositions(const Call& call, const Sweep& sweep, int axis, int rank) {
  const int64_t low = call.flag("count_include_pad") ? -sweep.padding : 0;
  const int64_t high = sweep.size - low;
  const bool cut_first = -sweep.padding < low;
  const bool cut_last = (sweep.count - 1) * sweep.stride - sweep.padding + sweep.kernel > high;
  if (!cut_first && !cut_last) return sweep.kernel;
  const Tensor start =
      Positions(call.graph(), sweep.count, axis, rank) * sweep.stride - sweep.padding;
  return Floating(Min(start + sweep.kernel, high) - Max(start, low));
}

Tensor AveragePool(const Call& call) {
  const Tensor x = Floating(SpatialInput(call));
  const int n = SpatialRank(call);
  const std::vector<Sweep> sweeps = PoolSweeps(call, x, Shape(n, 1));
  const std::vector<int> axes = AxisRange(x.rank(), x.rank() + n);
  const Tensor sum = Sum(Windows(x, sweeps, 0.0), axes);
  Tensor divisor = 1;
  for (int k = 0; k < n; ++k)
    divisor = divisor * CountedPositions(call, sweeps[k], x.rank() - n + k, sum.rank());
  return Squeeze(sum / (call.has("divisor_override") ? call.integer("divisor_override") : divisor),
                 axes);
}

// Output k covers floor(k * size / count) up to ceil((k + 1) * size / count).
Tensor AdaptivePool(const Call& call) {
  const bool is_max = call.name().starts_with("adaptive_max");
  const Tensor x = Floating(SpatialInput(call));
  const int n = SpatialRank(call);
  std::vector<Sweep> sweeps;
  for (int64_t count : call.per_axis("output_size", n, 1)) {
    const int64_t size = x.size(x.rank() - n + static_cast<int>(sweeps.size()));
    NewAxes({size, count});
    sweeps.push_back({.size = size,
                      .kernel = CeilDiv(size, count) + (size % count != 0 ? 1 : 0),
                      .count = count});
  }
  const Shape shape = WindowShape(x.shape(), sweeps);
  std::vector<Index> index = NewAxes(shape);
  std::vector<Index> mask;
  Tensor divisor = 1;
  for (int k = 0; k < n; ++k) {
    const int axis = x.rank() - n + k;
    const int64_t size = sweeps[k].size;
    const int64_t count = sweeps[k].count;
    const Index scaled = index[axis] * size;
    index[axis] = scaled / count + index[x.rank() + k];
    mask.push_back((scaled + size - 1) / count - index[axis]);
    const Tensor start = Positions(call.graph(), count, axis, x.rank() + n) * size;
    divisor = divisor * (size % count == 0 ? Tensor(size / count)
                                           : FloorDivide(start + (size - 1), count) -
                                                 FloorDivide(start, count) + 1);
  }
  index.resize(x.rank());
  const Tensor windows = Read(x, shape, index, is_max ? scalar::Lowest(x.dtype()) : 0.0, mask);
  const std::vector<int> axes = AxisRange(x.rank(), x.rank() + n);
  return Squeeze(is_max ? Reduced(Combiner::kMax, windows, axes) : Sum(windows, axes) / divisor,
                 axes);
}

Tensor Unfold(const Call& call) {
  const Tensor x = call.input();
  const int axis = call.axis("dimension", x.rank());
  Sweep sweep{x.size(axis), call.per_axis("size", 1, 1)[0], call.per_axis("step", 1, 1)[0]};
  sweep.CountWindows(0, false);
  Shape shape = x.shape();
  shape[axis] = sweep.count;
  shape.push_back(sweep.kernel);
  std::vector<Index> index = NewAxes(shape);
  index[axis] = index[axis] * sweep.stride + index.back();
  index.pop_back();
  return Read(x, shape, index);
}

std::vector<Sweep> ConvolutionSweeps(const Call& call, const Tensor& x, const Tensor& weight,
                                     bool transposed) {
  const int n = SpatialRank(call);
  const bool by_name = !transposed && call["padding"].kind == Value::Kind::kText;
  const bool same = by_name && call.choice("padding", {"valid", "same"}) == "same";
  std::vector<Sweep> sweeps;
  for (int k = 0; k < n; ++k) {
    Sweep sweep{x.size(2 + k), weight.size(2 + k), call.per_axis("stride", n, 1)[k],
                by_name ? 0 : call.per_axis("padding", n, 0)[k],
                call.per_axis("dilation", n, 1)[k]};
    NewAxes({sweep.kernel, sweep.dilation});
    if (same && sweep.stride != 1) Fail("padding='same' needs a stride of 1");
    if (same) sweep.padding = (sweep.reach() - 1) / 2;
    if (transposed) {
      NewAxes({sweep.size, sweep.stride});
      sweep.count = (sweep.size - 1) * sweep.stride - 2 * sweep.padding + sweep.reach() +
                    call.per_axis("output_padding", n, 0)[k];
    } else {
      sweep.CountWindows(same ? sweep.reach() - 1 : 2 * sweep.padding, false);
    }
    sweeps.push_back(sweep);
  }
  return sweeps;
}

// Both operands are viewed as [batch, output channel, position..., channel in group, window...].
Tensor Convolve(const Call& call, const Tensor& x, const Tensor& weight, bool transposed) {
  const int n = SpatialRank(call);
  const int64_t groups = call.per_axis("groups", 1, 1)[0];
  if (weight.rank() != n + 2 || weight.size(0) % groups != 0 || x.size(1) % groups != 0 ||
      (transposed ? weight.size(0) != x.size(1) : weight.size(1) != x.size(1) / groups)) {
    Fail("the weight {} does not suit the input {} with groups={}", weight.Describe(), x.Describe(),
         groups);
  }
  const int64_t ins = x.size(1) / groups;
  const int64_t outs = transposed ? weight.size(1) : weight.size(0) / groups;
  const std::vector<Sweep> sweeps = ConvolutionSweeps(call, x, weight, transposed);
  Shape shape = WindowShape(x.shape(), sweeps, {ins});
  shape[1] = outs * groups;
  const std::vector<Index> at = NewAxes(shape);
  std::vector<Index> x_index = {at[0], at[1] / outs * ins + at[2 + n]};
  std::vector<Index> weight_index = {transposed ? x_index[1] : at[1],
                                     transposed ? at[1] % outs : at[2 + n]};
  std::vector<Index> mask;
  for (int k = 0; k < n; ++k) {
    const Index offset = at[3 + n + k] * sweeps[k].dilation - sweeps[k].padding;
    const int64_t stride = sweeps[k].stride;
    x_index.push_back(transposed ? (at[2 + k] - offset) / stride : at[2 + k] * stride + offset);
    if (transposed) mask.push_back((at[2 + k] - offset) % stride * -1);
    weight_index.push_back(at[3 + n + k]);
  }
  const std::vector<int> axes = AxisRange(2 + n, 3 + 2 * n);
  return Squeeze(
      Contracted(call, Read(x, shape, x_index, 0.0, mask), Read(weight, shape, weight_index), axes),
      axes);
}

Tensor Convolution(const Call& call) {
  const Tensor x = SpatialInput(call);
  const Tensor weight = call.tensor("weight");
  const bool batched = x.rank() == SpatialRank(call) + 2;
  const DType dtype = CommonType(std::vector{x, weight});
  Tensor y = Convolve(call, Convert(batched ? x : Unsqueeze(x, 0), dtype), Convert(weight, dtype),
                      call.name().starts_with("conv_transpose"));
  if (call.has("bias")) y = y + AlongAxis(call.tensor("bias"), y, 1);
  return batched ? y : Squeeze(y, {0});
}

}  // namespace

std::span<const Function> WindowFunctions() {
  static constexpr Function kTable[] = {
      {"max_pool1d max_pool2d max_pool3d",
       "input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False", MaxPool},
      {"avg_pool1d avg_pool2d avg_pool3d",
       "input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
       "divisor_override=None",
       AveragePool},
      {"adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d", "input, output_size",
       AdaptivePool},
      {"adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d", "input, output_size",
       AdaptivePool},
      {"unfold", "input, dimension, size, step", Unfold},
      {"conv1d conv2d conv3d",
       "input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, *, allow_tf32=None",
       Convolution},
      {"conv_transpose1d conv_transpose2d conv_transpose3d",
       "input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1, *, "
       "allow_tf32=None",
       Convolution},
  };
  return kTable;
}

}  // namespace landrace::front
