#include "task/tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "task/graph_rules.h"
#include "task/interpreter.h"
#include "task/mistake.h"
#include "task/scalar_ops.h"
#include "task/views.h"

namespace landrace::front {
namespace {

GraphBuilder* GraphOf(std::span<const Tensor> operands) {
  for (const Tensor& operand : operands) {
    if (!operand.is_number()) return operand.graph;
  }
  return nullptr;
}

bool AllScalar(std::span<const Tensor> operands) {
  return std::all_of(operands.begin(), operands.end(), [](const Tensor& x) { return x.is_scalar; });
}

// The widest type that `counts` among the tensors, or if there is none among the scalar inputs.
template <typename Counts>
std::optional<DType> WidestOf(std::span<const Tensor> operands, const Counts& counts) {
  for (bool scalars : {false, true}) {
    std::optional<DType> widest;
    for (const Tensor& x : operands) {
      if (x.is_number() || x.is_scalar != scalars || !counts(x.dtype())) continue;
      if (!widest || ByteSize(x.dtype()) > ByteSize(*widest)) widest = x.dtype();
    }
    if (widest) return widest;
  }
  return std::nullopt;
}

DType RealTypeOf(std::span<const Tensor> operands) {
  const GraphBuilder* graph = GraphOf(operands);
  if (graph == nullptr) return DType::kF64;
  const bool all_scalar = AllScalar(operands);
  for (const Tensor& x : operands) {
    if (!x.is_number() && x.dtype() == DType::kF64 && (all_scalar || !x.is_scalar))
      return DType::kF64;
  }
  return graph->real_type();
}

// A number keeps its full precision for the interpreter, unless that would change a comparison or
// lie outside the type's range.
Scalar NumberAs(const Scalar& number, DType dtype, Op op) {
  const Scalar rounded = scalar::Cast(number, dtype);
  const bool exact = IsFloat(dtype) && !rules::IsComparison(op) &&
                     std::isnormal(static_cast<float>(ScalarAs<double>(rounded)));
  return exact ? Scalar(ScalarAs<double>(number)) : rounded;
}

// Python's integers do not wrap, so a number that would is refused.
void CheckNumbers(Op op, const Scalar& a, const Scalar& b) {
  if ((op == Op::kFloorDiv || op == Op::kMod || op == Op::kDiv) && ScalarAs<double>(b) == 0) {
    Fail("division by zero");
  }
  if (!std::holds_alternative<int64_t>(a)) return;
  const bool negates = op == Op::kNeg || op == Op::kAbs || op == Op::kFloorDiv;
  if (negates && std::get<int64_t>(a) == INT64_MIN) Fail("this integer overflows 64 bits");
  const double x = ScalarAs<double>(a);
  const double y = ScalarAs<double>(b);
  if ((op == Op::kShiftLeft || op == Op::kShiftRight) && (y < 0 || y > 63)) {
    Fail("a shift must be by 0 to 63 bits");
  }
  const double result = op == Op::kAdd         ? x + y
                        : op == Op::kSub       ? x - y
                        : op == Op::kMul       ? x * y
                        : op == Op::kShiftLeft ? x * std::exp2(y)
                                               : 0;
  if (std::abs(result) >= 0x1p63) Fail("this integer overflows 64 bits");
}

// The operands become `dtype`, but for the condition of a Where.
Tensor AddMap(Op op, DType dtype, std::span<const Tensor> operands) {
  const DType result_type = rules::IsComparison(op) ? DType::kBool : dtype;
  const auto type_of = [&](size_t k) { return op == Op::kWhere && k == 0 ? DType::kBool : dtype; };
  GraphBuilder* graph = GraphOf(operands);
  if (graph == nullptr) {
    std::array<Scalar, 3> values;
    for (size_t k = 0; k < operands.size(); ++k)
      values[k] = scalar::Cast(operands[k].number, type_of(k));
    CheckNumbers(op, values[0], values[1]);
    return {scalar::Apply(op, result_type, values[0], values[1], values[2]), result_type};
  }
  Node node{.kind = Map{op}, .type = {result_type, BroadcastShape(operands)}};
  for (size_t k = 0; k < operands.size(); ++k) {
    const Tensor& x = operands[k];
    node.operands.push_back(
        x.is_number()
            ? Full(*graph, node.type.shape, NumberAs(x.number, type_of(k), op), type_of(k)).id
            : BroadcastTo(Convert(x, type_of(k)), node.type.shape).id);
  }
  Tensor result(*graph, graph->Add(std::move(node)));
  result.is_scalar = AllScalar(operands);
  return result;
}

// As in PyTorch, + and max of bools are `or`, and * and min are `and`.
Op LogicalForm(Op op) {
  if (op == Op::kAdd || op == Op::kMax) return Op::kOr;
  return op == Op::kMul || op == Op::kMin ? Op::kAnd : op;
}

bool WrapsAround(Op op) {
  return (op >= Op::kAdd && op <= Op::kMul) || (op >= Op::kAnd && op <= Op::kXor);
}

bool NeedsI64(std::span<const Tensor> operands) {
  return std::any_of(operands.begin(), operands.end(), [](const Tensor& x) {
    return x.is_number() && scalar::Cast(x.number, DType::kI32) != x.number;
  });
}

Tensor ApplyToAll(Op op, std::span<const Tensor> operands) {
  DType dtype = op <= Op::kFmod ? RealTypeOf(operands) : CommonType(operands);
  if (dtype == DType::kBool && GraphOf(operands) != nullptr) {
    op = LogicalForm(op);
  } else if (dtype == DType::kBool && !rules::Accepts(op, dtype)) {
    dtype = DType::kI64;
  }
  if (dtype == DType::kI32 && !WrapsAround(op) && NeedsI64(operands)) dtype = DType::kI64;
  if (!rules::Accepts(op, dtype)) {
    Fail("'{}' does not take {} values; cast them first, as in i32(x)", OpName(op),
         DTypeName(dtype));
  }
  return AddMap(op, dtype, operands);
}

Tensor WholePower(const Tensor& base, int64_t exponent) {
  if (exponent == 1) return base;
  const Tensor root = WholePower(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

// Where C's remainder is not Python's: it is not zero, and its sign is not the divisor's.
Tensor SignsDiffer(const Tensor& remainder, const Tensor& divisor) {
  return Where(Less(divisor, 0), Less(0, remainder), Less(remainder, 0));
}

Tensor Foldable(Combiner combiner, const Tensor& x) {
  if (IsFloat(x.dtype())) return Widened(x);
  if (combiner <= Combiner::kProduct) return Convert(x, DType::kI64);
  return x.dtype() == DType::kBool ? Convert(x, DType::kI32) : x;
}

// Bools are folded as integers, and their least or greatest is a bool again.
Tensor AddFold(Node node, Combiner combiner, const Tensor& x) {
  const Tensor result(*x.graph, x.graph->Add(std::move(node)));
  const bool extreme = combiner == Combiner::kMin || combiner == Combiner::kMax;
  return extreme && x.dtype() == DType::kBool ? Convert(result, DType::kBool) : result;
}

}  // namespace

const Shape& Tensor::shape() const {
  static const Shape kNoAxes;
  return is_number() ? kNoAxes : (*graph)[id].type.shape;
}

std::string Tensor::Describe() const {
  if (!is_number()) return TensorType{OutputType(*this), shape()}.ToString();
  if (number_type == DType::kF64) return fmt::format("{:#}", std::get<double>(number));
  const int64_t value = std::get<int64_t>(number);
  return number_type == DType::kI64 ? std::to_string(value) : value != 0 ? "True" : "False";
}

bool IsInteger(DType dtype) { return dtype == DType::kI32 || dtype == DType::kI64; }

DType OutputType(const Tensor& x) {
  if (x.is_number() || x.is_cast || !IsFloat(x.dtype())) return x.dtype();
  return x.graph->WidestInput(x.id).value_or(x.dtype());
}

DType CommonType(std::span<const Tensor> operands) {
  const auto any = [&](bool (*test)(DType)) {
    return std::any_of(operands.begin(), operands.end(),
                       [&](const Tensor& x) { return test(x.dtype()); });
  };
  if (any(IsFloat)) return RealTypeOf(operands);
  return any(IsInteger) ? WidestOf(operands, IsInteger).value_or(DType::kI64) : DType::kBool;
}

Tensor Full(GraphBuilder& graph, const Shape& shape, const Scalar& value, DType dtype) {
  const bool wide = dtype == DType::kF32 || dtype == DType::kF64;
  const Scalar held = wide ? NumberAs(value, dtype, Op::kAdd) : scalar::Cast(value, dtype);
  return {graph, graph.Add({.kind = Constant{held}, .type = {dtype, shape}})};
}

Tensor Positions(GraphBuilder& graph, int64_t size, int axis, int rank) {
  Shape shape(rank, 1);
  shape[axis] = size;
  return Reshape({graph, graph.Add({.kind = Iota{}, .type = {DType::kI64, {size}}})}, shape);
}

Tensor Convert(const Tensor& x, DType dtype) {
  if (x.is_number()) {
    const DType held = IsFloat(dtype) ? DType::kF64 : IsInteger(dtype) ? DType::kI64 : dtype;
    return {scalar::Cast(x.number, dtype), held};
  }
  Tensor result(*x.graph, x.graph->Add({Map{Op::kCast}, {dtype, x.shape()}, {x.id}}));
  result.is_scalar = x.is_scalar;
  return result;
}

Tensor Widened(const Tensor& x) { return Convert(x, CommonType({&x, 1})); }
Tensor Floating(const Tensor& x) { return Convert(x, RealTypeOf({&x, 1})); }

Tensor Apply(Op op, const Tensor& a) { return ApplyToAll(op, {&a, 1}); }
Tensor Apply(Op op, const Tensor& a, const Tensor& b) { return ApplyToAll(op, std::array{a, b}); }

Tensor Where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  if (condition.dtype() != DType::kBool) {
    Fail("a condition must be bool, such as x > 0, but this is {}", condition.Describe());
  }
  const std::array operands = {condition, a, b};
  const DType dtype = CommonType(operands);
  return AddMap(Op::kWhere, dtype == DType::kI32 && NeedsI64(operands) ? DType::kI64 : dtype,
                operands);
}

Tensor Power(const Tensor& base, const Tensor& exponent) {
  const double n = exponent.is_number() ? ScalarAs<double>(exponent.number) : NAN;
  if (!IsFloat(base.dtype()) && !IsFloat(exponent.dtype()) && !(base.is_number() && n < 0)) {
    if (!(n >= 0)) Fail("an integer's exponent must be a number, at least 0; cast the base to f32");
    return n == 0 ? base * 0 + 1 : WholePower(base * 1, std::get<int64_t>(exponent.number));
  }
  if (base.is_number()) return Apply(Op::kPow, base, exponent);
  if (n == 0.5 || n == -0.5) return Apply(n > 0 ? Op::kSqrt : Op::kRsqrt, base);
  if (n == 1 || n == 2 || n == 3 || n == 4) return WholePower(Floating(base), std::lround(n));
  if (n == -1 || n == -2) return 1.0 / WholePower(Floating(base), std::lround(-n));
  return Apply(Op::kPow, base, exponent);
}

Tensor FloorDivide(const Tensor& a, const Tensor& b) {
  if (!IsFloat(a.dtype()) && !IsFloat(b.dtype())) return Apply(Op::kFloorDiv, a, b);
  const Tensor remainder = Apply(Op::kFmod, a, b);
  const Tensor quotient = Apply(Op::kRound, (a - remainder) / b);
  return Where(Equal(b, 0), a / b, Where(SignsDiffer(remainder, b), quotient - 1, quotient));
}

Tensor Remainder(const Tensor& a, const Tensor& b) {
  if (!IsFloat(a.dtype()) && !IsFloat(b.dtype())) return Apply(Op::kMod, a, b);
  const Tensor remainder = Apply(Op::kFmod, a, b);
  return Where(SignsDiffer(remainder, b), remainder + b, remainder);
}

Tensor operator-(const Tensor& a) { return Apply(Op::kNeg, a); }
Tensor operator+(const Tensor& a, const Tensor& b) { return Apply(Op::kAdd, a, b); }
Tensor operator-(const Tensor& a, const Tensor& b) { return Apply(Op::kSub, a, b); }
Tensor operator*(const Tensor& a, const Tensor& b) { return Apply(Op::kMul, a, b); }
Tensor operator/(const Tensor& a, const Tensor& b) { return Apply(Op::kDiv, a, b); }
Tensor Exp(const Tensor& x) { return Apply(Op::kExp, x); }
Tensor Log(const Tensor& x) { return Apply(Op::kLog, x); }
Tensor Abs(const Tensor& x) { return Apply(Op::kAbs, x); }
Tensor Min(const Tensor& a, const Tensor& b) { return Apply(Op::kMin, a, b); }
Tensor Max(const Tensor& a, const Tensor& b) { return Apply(Op::kMax, a, b); }
Tensor Less(const Tensor& a, const Tensor& b) { return Apply(Op::kLess, a, b); }
Tensor Equal(const Tensor& a, const Tensor& b) { return Apply(Op::kEqual, a, b); }
Tensor IsNan(const Tensor& x) { return Apply(Op::kNotEqual, x, x); }
Tensor IsFinite(const Tensor& x) { return Less(Abs(Floating(x)), double{INFINITY}); }

Tensor Reduced(Combiner combiner, const Tensor& x, const std::vector<int>& axes) {
  if (axes.empty()) return Reshape(Reduced(combiner, Unsqueeze(x, 0), {0}), x.shape());
  const Tensor source = Foldable(combiner, x);
  Node node{Reduce{combiner, axes}, {source.dtype(), x.shape()}, {source.id}};
  if (IsArgCombiner(combiner)) node.type.dtype = DType::kI64;
  for (int axis : axes) node.type.shape[axis] = 1;
  return AddFold(std::move(node), combiner, x);
}

Tensor Sum(const Tensor& x, const std::vector<int>& axes) {
  return Reduced(Combiner::kSum, x, axes);
}

Tensor Mean(const Tensor& x, const std::vector<int>& axes) {
  return Sum(Floating(x), axes) / CountAlong(x, axes);
}

Tensor Scanned(Combiner combiner, const Tensor& x, int axis) {
  const Tensor source = Foldable(combiner, x);
  return AddFold({Scan{combiner, axis}, {source.dtype(), x.shape()}, {source.id}}, combiner, x);
}

std::vector<int> AxisRange(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

int64_t CountAlong(const Tensor& x, const std::vector<int>& axes) {
  int64_t count = 1;
  for (int axis : axes) count *= x.size(axis);
  return count;
}

}  // namespace landrace::front
