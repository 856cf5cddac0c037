// Reductions and scans.

#include <cmath>

#include "task/operators/compositions.h"

namespace landrace::front {

Tensor LogSumShifted(const Tensor& x, const Tensor& peak, const std::vector<int>& axes) {
  return Log(Sum(Exp(x - peak), axes));
}

Tensor Variance(const Tensor& x, const std::vector<int>& axes, double correction) {
  const Tensor deviation = x - Mean(x, axes);
  return Sum(deviation * deviation, axes) /
         std::max(static_cast<double>(CountAlong(x, axes)) - correction, 0.0);
}

Tensor VectorNorm(const Tensor& x, double order, const std::vector<int>& axes) {
  const Tensor real = Floating(x);
  if (order == 2) return Apply(Op::kSqrt, Sum(real * real, axes));
  if (order == 0) return Sum(Floating(Apply(Op::kNotEqual, real, 0)), axes);
  if (std::isinf(order))
    return Reduced(order > 0 ? Combiner::kMax : Combiner::kMin, Abs(real), axes);
  return Power(Sum(Power(Abs(real), order), axes), 1 / order);
}

namespace {

std::vector<int> ReducedAxes(const Call& call) { return call.axes("dim", call.input().rank()); }

Tensor DropAxesIfAsked(const Call& call, const Tensor& result) {
  return call.flag("keepdim") ? result : Squeeze(result, ReducedAxes(call));
}

// As in PyTorch, a `dtype` applies to the input first.
Tensor TypedInput(const Call& call) { return CastIfAsked(call, call.input()); }

template <Combiner kCombiner>
Tensor PlainReduction(const Call& call) {
  return DropAxesIfAsked(call, Reduced(kCombiner, call.input(), ReducedAxes(call)));
}

template <Combiner kCombiner>
Tensor TypedReduction(const Call& call) {
  return CastIfAsked(
      call, DropAxesIfAsked(call, Reduced(kCombiner, TypedInput(call), ReducedAxes(call))));
}

template <Combiner kCombiner>
Tensor LogicalReduction(const Call& call) {
  return DropAxesIfAsked(
      call, Reduced(kCombiner, Convert(call.input(), DType::kBool), ReducedAxes(call)));
}

// An integer after a tensor is an axis, as in PyTorch. Anything else is compared elementwise.
Value Extreme(const Call& call) {
  const bool is_max = call.name() == "max";
  const Value& second = call["dim"];
  if (second.kind == Value::Kind::kPair ||
      (second.kind == Value::Kind::kTensor &&
       (!second.is_integer() || call.operand("input").is_scalar))) {
    return Apply(is_max ? Op::kMax : Op::kMin, call.operand("input"), second.AsOperand());
  }
  const Tensor values =
      is_max ? PlainReduction<Combiner::kMax>(call) : PlainReduction<Combiner::kMin>(call);
  if (!second.is_integer()) return values;
  return Value::Sequence({values, is_max ? PlainReduction<Combiner::kArgMax>(call)
                                         : PlainReduction<Combiner::kArgMin>(call)},
                         Value::Kind::kPair);
}

Tensor Spread(const Call& call) {
  if (call.has("unbiased") && call.has("correction"))
    Fail("give 'unbiased' or 'correction', not both");
  const double correction = call.has("correction") ? call.real("correction")
                            : call.has("unbiased") && !call.flag("unbiased") ? 0
                                                                             : 1;
  const Tensor variance = Variance(Floating(call.input()), ReducedAxes(call), correction);
  return DropAxesIfAsked(call, call.name() == "std" ? Apply(Op::kSqrt, variance) : variance);
}

Tensor MeanOf(const Call& call) {
  return CastIfAsked(call, DropAxesIfAsked(call, Mean(TypedInput(call), ReducedAxes(call))));
}

Tensor NormOf(const Call& call) {
  const bool frobenius = call["p"].kind == Value::Kind::kText && call.choice("p", {"fro"}) == "fro";
  return DropAxesIfAsked(
      call, VectorNorm(call.input(), frobenius ? 2 : call.real("p"), ReducedAxes(call)));
}

Tensor LogSumExp(const Call& call) {
  const Tensor x = Floating(call.input());
  const std::vector<int> axes = ReducedAxes(call);
  const Tensor peak = Reduced(Combiner::kMax, x, axes);
  return DropAxesIfAsked(
      call, Where(Equal(Abs(peak), double{INFINITY}), peak, peak + LogSumShifted(x, peak, axes)));
}

template <Combiner kCombiner>
Tensor TypedScan(const Call& call) {
  return CastIfAsked(call,
                     Scanned(kCombiner, TypedInput(call), call.axis("dim", call.input().rank())));
}

// The index is the last position so far at which the running extreme was met.
template <Combiner kCombiner>
Value RunningExtreme(const Call& call) {
  const Tensor x = call.input();
  const int axis = call.axis("dim", x.rank());
  const Tensor values = Scanned(kCombiner, x, axis);
  const Tensor met = Apply(Op::kOr, Equal(x, values), IsNan(x));
  const Tensor positions = Where(met, Positions(call.graph(), x.size(axis), axis, x.rank()), 0);
  return Value::Sequence({values, Scanned(Combiner::kMax, positions, axis)}, Value::Kind::kPair);
}

}  // namespace

std::span<const Function> ReductionFunctions() {
  constexpr std::string_view kPlain = "input, dim, keepdim=True";
  constexpr std::string_view kTyped = "input, dim, keepdim=True, *, dtype=None";
  static constexpr Function kTable[] = {
      {"sum", kTyped, TypedReduction<Combiner::kSum>},
      {"prod", kTyped, TypedReduction<Combiner::kProduct>},
      {"mean", kTyped, MeanOf},
      {"amax", kPlain, PlainReduction<Combiner::kMax>},
      {"amin", kPlain, PlainReduction<Combiner::kMin>},
      {"max min", kPlain, Extreme},
      {"argmax", kPlain, PlainReduction<Combiner::kArgMax>},
      {"argmin", kPlain, PlainReduction<Combiner::kArgMin>},
      {"any", kPlain, LogicalReduction<Combiner::kMax>},
      {"all", kPlain, LogicalReduction<Combiner::kMin>},
      {"var std", "input, dim, unbiased=None, keepdim=True, *, correction=None", Spread},
      {"norm vector_norm", "input, p=2, dim, keepdim=True", NormOf},
      {"logsumexp", kPlain, LogSumExp},
      {"cumsum", "input, dim, *, dtype=None", TypedScan<Combiner::kSum>},
      {"cumprod", "input, dim, *, dtype=None", TypedScan<Combiner::kProduct>},
      {"cummax", "input, dim", RunningExtreme<Combiner::kMax>},
      {"cummin", "input, dim", RunningExtreme<Combiner::kMin>},
  };
  return kTable;
}

}  // namespace landrace::front
