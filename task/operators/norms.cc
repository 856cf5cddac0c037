// Softmax and the normalisation layers.

#include <algorithm>
#include <limits>

#include "task/operators/compositions.h"

namespace landrace::front {

Tensor Softmax(const Tensor& x, int axis) {
  const Tensor weights = Exp(Floating(x) - Reduced(Combiner::kMax, Floating(x), {axis}));
  return weights / Sum(weights, {axis});
}

Tensor LogSoftmax(const Tensor& x, int axis) {
  const Tensor peak = Reduced(Combiner::kMax, Floating(x), {axis});
  return (Floating(x) - peak) - LogSumShifted(Floating(x), peak, {axis});
}

namespace {

Tensor SoftmaxOf(const Call& call) {
  const Tensor x = Floating(CastIfAsked(call, call.input()));
  const int axis = call.axis("dim", x.rank());
  if (call.name() == "log_softmax") return CastIfAsked(call, LogSoftmax(x, axis));
  return CastIfAsked(call, Softmax(call.name() == "softmin" ? -x : x, axis));
}

Tensor Standardized(const Tensor& x, const std::vector<int>& axes, const Tensor& eps) {
  return (x - Mean(x, axes)) * Apply(Op::kRsqrt, Variance(x, axes, 0) + eps);
}

std::vector<int> NormalizedAxes(const Call& call) {
  const Tensor x = call.input();
  if (call["normalized_shape"].kind == Value::Kind::kTensor &&
      !call["normalized_shape"].is_number()) {
    Fail("the second argument is the shape to normalise, as in {}(x, [cols], weight)", call.name());
  }
  const Shape shape = call.integers("normalized_shape");
  if (shape.empty() || std::ssize(shape) > x.rank() ||
      !std::equal(shape.rbegin(), shape.rend(), x.shape().rbegin())) {
    Fail("'normalized_shape' is {}, but must be the last sizes of {}", ShapeText(shape),
         x.Describe());
  }
  return AxisRange(x.rank() - static_cast<int>(shape.size()), x.rank());
}

Tensor PerElement(const Call& call, std::string_view parameter) {
  const Tensor x = call.tensor(parameter);
  const Shape shape = call.integers("normalized_shape");
  if (x.shape() != shape)
    Fail("'{}' must have the shape {}, but is {}", parameter, ShapeText(shape), x.Describe());
  return x;
}

Tensor LayerNorm(const Call& call) {
  Tensor y = Standardized(Floating(call.input()), NormalizedAxes(call), call.operand("eps"));
  if (call.has("weight")) y = y * PerElement(call, "weight");
  return call.has("bias") ? y + PerElement(call, "bias") : y;
}

Tensor RmsNorm(const Call& call) {
  const Tensor x = Floating(call.input());
  const double epsilon = OutputType(call.input()) == DType::kF64
                             ? std::numeric_limits<double>::epsilon()
                             : std::numeric_limits<float>::epsilon();
  const Tensor eps = call.has("eps") ? call.operand("eps") : epsilon;
  const Tensor y = x * Apply(Op::kRsqrt, Mean(x * x, NormalizedAxes(call)) + eps);
  return call.has("weight") ? y * PerElement(call, "weight") : y;
}

Tensor WithChannels(const Call& call, int least_rank) {
  const Tensor x = call.input();
  if (x.rank() < least_rank)
    Fail("{} needs at least {} axes: batch, channels, ...", x.Describe(), least_rank);
  return Floating(x);
}

Tensor ScaledPerChannel(const Call& call, Tensor y) {
  if (call.has("weight")) y = y * AlongAxis(call.tensor("weight"), y, 1);
  return call.has("bias") ? y + AlongAxis(call.tensor("bias"), y, 1) : y;
}

Tensor GroupNorm(const Call& call) {
  const Tensor x = WithChannels(call, 2);
  const int64_t groups = call.integer("num_groups");
  if (groups < 1 || x.size(1) % groups != 0)
    Fail("{} channels do not make {} equal groups", x.size(1), groups);
  const Tensor grouped =
      Reshape(x, {x.size(0), groups, ElementCount(x.shape()) / x.size(0) / groups});
  return ScaledPerChannel(call,
                          Reshape(Standardized(grouped, {2}, call.operand("eps")), x.shape()));
}

// By x's own statistics over `axes`, or by the running ones.
Tensor ChannelNorm(const Call& call, const Tensor& x, const std::vector<int>& axes, bool own) {
  if (own && (call.has("running_mean") || call.has("running_var"))) {
    Fail("it does not update running statistics; pass None for them, and update them in compute");
  }
  if (own) return ScaledPerChannel(call, Standardized(x, axes, call.operand("eps")));
  const Tensor scale =
      Apply(Op::kRsqrt, AlongAxis(call.tensor("running_var"), x, 1) + call.operand("eps"));
  return ScaledPerChannel(call, (x - AlongAxis(call.tensor("running_mean"), x, 1)) * scale);
}

Tensor BatchNorm(const Call& call) {
  const Tensor x = WithChannels(call, 2);
  std::vector<int> axes = AxisRange(1, x.rank());
  axes[0] = 0;
  return ChannelNorm(call, x, axes, call.flag("training"));
}

Tensor InstanceNorm(const Call& call) {
  const Tensor x = WithChannels(call, 3);
  return ChannelNorm(call, x, AxisRange(2, x.rank()), call.flag("use_input_stats"));
}

Tensor NormalizeRows(const Call& call) {
  const Tensor x = Floating(call.input());
  return x / Max(VectorNorm(x, call.real("p"), call.axes("dim", x.rank())), call.operand("eps"));
}

}  // namespace

std::span<const Function> NormFunctions() {
  static constexpr Function kTable[] = {
      {"softmax log_softmax softmin", "input, dim, dtype=None", SoftmaxOf},
      {"layer_norm", "input, normalized_shape, weight=None, bias=None, eps=1e-5", LayerNorm},
      {"rms_norm", "input, normalized_shape, weight=None, eps=None", RmsNorm},
      {"group_norm", "input, num_groups, weight=None, bias=None, eps=1e-5", GroupNorm},
      {"instance_norm",
       "input, running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, "
       "momentum=0.1, eps=1e-5",
       InstanceNorm},
      {"batch_norm",
       "input, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, "
       "eps=1e-5",
       BatchNorm},
      {"normalize", "input, p=2.0, dim=1, eps=1e-12", NormalizeRows},
  };
  return kTable;
}

}  // namespace landrace::front
