// Arithmetic, comparisons, logic and choices.

#include <cmath>
#include <numbers>

#include "task/operators/compositions.h"

namespace landrace::front {

Tensor XLogY(const Tensor& x, const Tensor& y) {
  return Where(Equal(x, 0) * Equal(y, y), 0.0, x * Log(y));
}

namespace {

Tensor First(const Call& call) { return call.operand("input"); }
Tensor Second(const Call& call) { return call.operand("other"); }
Tensor Truth(const Tensor& x) { return Convert(x, DType::kBool); }

template <Op kOp>
Tensor UnaryOp(const Call& call) {
  return Apply(kOp, First(call));
}

template <Op kOp>
Tensor BinaryOp(const Call& call) {
  return Apply(kOp, First(call), Second(call));
}

template <Op kOp>
Tensor SwappedOp(const Call& call) {
  return Apply(kOp, Second(call), First(call));
}

template <Op kOp>
Tensor LogicalOp(const Call& call) {
  return Apply(kOp, Truth(First(call)), Truth(Second(call)));
}

template <Op kOp>
Tensor ScaledOp(const Call& call) {
  return Apply(kOp, First(call),
               call.has("alpha") ? Second(call) * call.operand("alpha") : Second(call));
}

// Integers stay as they are, and a plain number becomes one, as in Python.
template <Op kOp>
Tensor RoundingOp(const Call& call) {
  const Tensor x = First(call);
  if (!IsFloat(x.dtype())) return x;
  const Tensor whole = Apply(kOp, x);
  const bool small_number = x.is_number() && std::abs(std::get<double>(x.number)) < 0x1p62;
  return small_number ? Convert(whole, DType::kI64) : whole;
}

Tensor RemainderAsInC(const Tensor& a, const Tensor& b) {
  if (IsFloat(a.dtype()) || IsFloat(b.dtype())) return Apply(Op::kFmod, a, b);
  const Tensor size = Remainder(Abs(a), Abs(b));
  return Where(Less(a, 0), -size, size);
}

Tensor Divide(const Call& call) {
  const Tensor a = First(call);
  const Tensor b = Second(call);
  if (!call.has("rounding_mode")) return a / b;
  if (call.choice("rounding_mode", {"floor", "trunc"}) == "floor") return FloorDivide(a, b);
  if (IsFloat(a.dtype()) || IsFloat(b.dtype())) return Apply(Op::kTrunc, a / b);
  return FloorDivide(a - RemainderAsInC(a, b), b);
}

Tensor Clamp(const Call& call) {
  if (!call.has("min") && !call.has("max")) Fail("it needs 'min', 'max' or both");
  const Tensor x = call.has("min") ? Max(First(call), call.operand("min")) : First(call);
  return call.has("max") ? Min(x, call.operand("max")) : x;
}

Tensor Sign(const Tensor& x) {
  const Tensor sign = Where(Less(0, x), 1, Where(Less(x, 0), -1, 0));
  return Convert(sign, Widened(x).dtype());
}

Tensor Lerp(const Call& call) {
  const Tensor end = call.operand("end");
  const Tensor weight = call.operand("weight");
  const Tensor gap = end - First(call);
  return Where(Less(Abs(weight), 0.5), First(call) + weight * gap, end - gap * (1.0 - weight));
}

Tensor LogAddExp(const Call& call) {
  const Tensor a = Floating(First(call));
  const Tensor b = Floating(Second(call));
  const Tensor gap = Where(Equal(a, b), 0.0, Abs(a - b));  // Equal infinities differ by NaN.
  return Max(a, b) + Apply(Op::kLog1p, Exp(-gap));
}

Tensor NanToNum(const Call& call) {
  const Tensor x = First(call);
  const DType dtype = OutputType(x);
  if (!IsFloat(dtype)) return x;
  const double largest = dtype == DType::kF64   ? 0x1.fffffffffffffp1023
                         : dtype == DType::kF32 ? 0x1.fffffep127
                         : dtype == DType::kF16 ? 0x1.ffcp15
                                                : 0x1.fep127;
  const Tensor high = call.has("posinf") ? call.operand("posinf") : largest;
  const Tensor low = call.has("neginf") ? call.operand("neginf") : -largest;
  return Where(IsFinite(x), x, Where(IsNan(x), call.operand("nan"), Where(Less(x, 0), low, high)));
}

Tensor MaskedFill(const Call& call) {
  const Tensor x = call.input();
  const Tensor value = call.operand("value");
  return Where(BroadcastTo(call.tensor("mask"), x.shape()),
               IsFloat(x.dtype()) ? value : Convert(value, x.dtype()), x);
}

Tensor Logit(const Call& call) {
  Tensor x = First(call);
  if (call.has("eps")) x = Min(Max(x, call.operand("eps")), 1.0 - call.operand("eps"));
  return Log(x / (1.0 - x));
}

}  // namespace

std::span<const Function> PointwiseFunctions() {
  using C = const Call&;
  using std::numbers::ln2;
  constexpr std::string_view kOne = "input";
  constexpr std::string_view kTwo = "input, other";
  static constexpr Function kTable[] = {
      {"exp", kOne, UnaryOp<Op::kExp>},
      {"expm1", kOne, UnaryOp<Op::kExpm1>},
      {"exp2", kOne, [](C c) { return Exp(First(c) * ln2); }},
      {"log", kOne, UnaryOp<Op::kLog>},
      {"log1p", kOne, UnaryOp<Op::kLog1p>},
      {"log2", kOne, [](C c) { return Log(First(c)) / ln2; }},
      {"log10", kOne, [](C c) { return Log(First(c)) / std::numbers::ln10; }},
      {"sqrt", kOne, UnaryOp<Op::kSqrt>},
      {"rsqrt", kOne, UnaryOp<Op::kRsqrt>},
      {"square", kOne, [](C c) { return Power(First(c), 2); }},
      {"reciprocal", kOne, [](C c) { return 1.0 / First(c); }},
      {"sin", kOne, UnaryOp<Op::kSin>},
      {"cos", kOne, UnaryOp<Op::kCos>},
      {"tan", kOne, UnaryOp<Op::kTan>},
      {"asin", kOne, UnaryOp<Op::kAsin>},
      {"acos", kOne, UnaryOp<Op::kAcos>},
      {"atan", kOne, UnaryOp<Op::kAtan>},
      {"atan2", kTwo, BinaryOp<Op::kAtan2>},
      {"sinh", kOne, UnaryOp<Op::kSinh>},
      {"cosh", kOne, UnaryOp<Op::kCosh>},
      {"tanh", kOne, UnaryOp<Op::kTanh>},
      {"erf", kOne, UnaryOp<Op::kErf>},
      {"erfc", kOne, UnaryOp<Op::kErfc>},
      {"floor", kOne, RoundingOp<Op::kFloor>},
      {"ceil", kOne, RoundingOp<Op::kCeil>},
      {"trunc", kOne, RoundingOp<Op::kTrunc>},
      {"round", kOne, RoundingOp<Op::kRound>},
      {"frac", kOne, [](C c) { return First(c) - Apply(Op::kTrunc, First(c)); }},
      {"abs", kOne, UnaryOp<Op::kAbs>},
      {"neg negative", kOne, UnaryOp<Op::kNeg>},
      {"sign", kOne, [](C c) { return Sign(First(c)); }},
      {"logit", "input, eps=None", Logit},
      {"add", "input, other, *, alpha=None", ScaledOp<Op::kAdd>},
      {"sub subtract", "input, other, *, alpha=None", ScaledOp<Op::kSub>},
      {"mul multiply", kTwo, BinaryOp<Op::kMul>},
      {"div divide", "input, other, *, rounding_mode=None", Divide},
      {"floor_divide", kTwo, [](C c) { return FloorDivide(First(c), Second(c)); }},
      {"cdiv", kTwo, [](C c) { return -FloorDivide(-First(c), Second(c)); }},
      {"remainder", kTwo, [](C c) { return Remainder(First(c), Second(c)); }},
      {"fmod", kTwo, [](C c) { return RemainderAsInC(First(c), Second(c)); }},
      {"pow", "input, exponent", [](C c) { return Power(First(c), c.operand("exponent")); }},
      {"maximum", kTwo, BinaryOp<Op::kMax>},
      {"minimum", kTwo, BinaryOp<Op::kMin>},
      {"logaddexp", kTwo, LogAddExp},
      {"xlogy", kTwo, [](C c) { return XLogY(First(c), Second(c)); }},
      {"lerp", "input, end, weight", Lerp},
      {"addcmul", "input, tensor1, tensor2, *, value=1",
       [](C c) {
         return First(c) + c.operand("value") * c.operand("tensor1") * c.operand("tensor2");
       }},
      {"addcdiv", "input, tensor1, tensor2, *, value=1",
       [](C c) {
         return First(c) + c.operand("value") * c.operand("tensor1") / c.operand("tensor2");
       }},
      {"clamp clip", "input, min=None, max=None", Clamp},
      {"clamp_min", "input, min", [](C c) { return Max(First(c), c.operand("min")); }},
      {"clamp_max", "input, max", [](C c) { return Min(First(c), c.operand("max")); }},
      {"where", "condition, input, other",
       [](C c) { return Where(c.operand("condition"), First(c), Second(c)); }},
      {"masked_fill", "input, mask, value", MaskedFill},
      {"nan_to_num", "input, nan=0.0, posinf=None, neginf=None", NanToNum},
      {"isnan", kOne, [](C c) { return IsNan(First(c)); }},
      {"isinf", kOne, [](C c) { return Equal(Abs(Floating(First(c))), double{INFINITY}); }},
      {"isfinite", kOne, [](C c) { return IsFinite(First(c)); }},
      {"lt", kTwo, BinaryOp<Op::kLess>},
      {"le", kTwo, BinaryOp<Op::kLessEqual>},
      {"gt", kTwo, SwappedOp<Op::kLess>},
      {"ge", kTwo, SwappedOp<Op::kLessEqual>},
      {"eq", kTwo, BinaryOp<Op::kEqual>},
      {"ne", kTwo, BinaryOp<Op::kNotEqual>},
      {"logical_not", kOne, [](C c) { return Apply(Op::kNot, Truth(First(c))); }},
      {"logical_and", kTwo, LogicalOp<Op::kAnd>},
      {"logical_or", kTwo, LogicalOp<Op::kOr>},
      {"logical_xor", kTwo, LogicalOp<Op::kXor>},
      {"bitwise_not", kOne, UnaryOp<Op::kNot>},
      {"bitwise_and", kTwo, BinaryOp<Op::kAnd>},
      {"bitwise_or", kTwo, BinaryOp<Op::kOr>},
      {"bitwise_xor", kTwo, BinaryOp<Op::kXor>},
      {"bitwise_left_shift", kTwo, BinaryOp<Op::kShiftLeft>},
      {"bitwise_right_shift", kTwo, BinaryOp<Op::kShiftRight>},
  };
  return kTable;
}

}  // namespace landrace::front
