#include "task/scalar_ops.h"

#include <cmath>
#include <limits>
#include <stdexcept>

#include "task/graph_rules.h"
#include "task/interpreter.h"

namespace landrace::scalar {
namespace {

double ApplyToReals(Op op, double a, double b) {
  // clang-format off
  switch (op) {
    case Op::kExp: return std::exp(a);
    case Op::kExpm1: return std::expm1(a);
    case Op::kLog: return std::log(a);
    case Op::kLog1p: return std::log1p(a);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kRsqrt: return 1 / std::sqrt(a);
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kTan: return std::tan(a);
    case Op::kAsin: return std::asin(a);
    case Op::kAcos: return std::acos(a);
    case Op::kAtan: return std::atan(a);
    case Op::kSinh: return std::sinh(a);
    case Op::kCosh: return std::cosh(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kErf: return std::erf(a);
    case Op::kErfc: return std::erfc(a);
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kTrunc: return std::trunc(a);
    case Op::kRound: return std::nearbyint(a);
    case Op::kDiv: return a / b;
    case Op::kPow: return std::pow(a, b);
    case Op::kAtan2: return std::atan2(a, b);
    case Op::kFmod: return std::fmod(a, b);
    case Op::kNeg: return -a;
    case Op::kAbs: return std::abs(a);
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kMin: return std::isnan(a) || a < b ? a : b;
    case Op::kMax: return std::isnan(a) || a > b ? a : b;
    default: throw std::logic_error("an integer operation was given floats");
  }
  // clang-format on
}

uint64_t DivideAsPython(Op op, int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return op == Op::kMod ? 0 : -static_cast<uint64_t>(a);
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return op == Op::kMod ? a % b + (rounded_up ? b : 0) : a / b - (rounded_up ? 1 : 0);
}

// Unsigned, so that it wraps around.
uint64_t ApplyToIntegers(Op op, DType dtype, int64_t a, int64_t b) {
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  const uint64_t shift = y % (dtype == DType::kI32 ? 32 : 64);
  // clang-format off
  switch (op) {
    case Op::kNeg: return -x;
    case Op::kAbs: return a < 0 ? -x : x;
    case Op::kAdd: return x + y;
    case Op::kSub: return x - y;
    case Op::kMul: return x * y;
    case Op::kMin: return a < b ? x : y;
    case Op::kMax: return a > b ? x : y;
    case Op::kFloorDiv: case Op::kMod: return DivideAsPython(op, a, b);
    case Op::kShiftLeft: return x << shift;
    case Op::kShiftRight: return a >> shift;
    case Op::kNot: return dtype == DType::kBool ? x ^ 1 : ~x;
    case Op::kAnd: return x & y;
    case Op::kOr: return x | y;
    case Op::kXor: return x ^ y;
    default: throw std::logic_error("a floating operation was given integers");
  }
  // clang-format on
}

template <typename Number>
int64_t CompareNumbers(Op op, Number a, Number b) {
  if (op == Op::kLess) return a < b;
  if (op == Op::kLessEqual) return a <= b;
  return (a == b) == (op == Op::kEqual);
}

}  // namespace

Scalar Cast(const Scalar& value, DType dtype) {
  const int64_t* integer = std::get_if<int64_t>(&value);
  const double real = ScalarAs<double>(value);
  if (dtype == DType::kF32 && integer != nullptr) return double{static_cast<float>(*integer)};
  if (IsFloat(dtype)) return RoundTo(dtype, real);
  if (dtype == DType::kBool) return int64_t{real != 0};
  if (integer != nullptr) {
    return dtype == DType::kI32 ? int64_t{static_cast<int32_t>(*integer)} : *integer;
  }
  if (std::isnan(real)) return int64_t{0};
  if (real <= ScalarAs<double>(Lowest(dtype))) return Lowest(dtype);
  if (real >= ScalarAs<double>(Highest(dtype))) return Highest(dtype);
  return static_cast<int64_t>(real);
}

Scalar Apply(Op op, DType dtype, const Scalar& a, const Scalar& b, const Scalar& c) {
  if (op == Op::kCast) return Cast(a, dtype);
  if (op == Op::kWhere) return std::get<int64_t>(a) != 0 ? b : c;
  if (const double* real = std::get_if<double>(&a)) {
    if (rules::IsComparison(op)) return CompareNumbers(op, *real, ScalarAs<double>(b));
    return ApplyToReals(op, *real, ScalarAs<double>(b));
  }
  const int64_t first = std::get<int64_t>(a);
  const int64_t second = rules::Arity(op) == 2 ? std::get<int64_t>(b) : 0;
  if (rules::IsComparison(op)) return CompareNumbers(op, first, second);
  return Cast(static_cast<int64_t>(ApplyToIntegers(op, dtype, first, second)), dtype);
}

Scalar Lowest(DType dtype) {
  if (IsFloat(dtype)) return -std::numeric_limits<double>::infinity();
  if (dtype == DType::kBool) return int64_t{0};
  return dtype == DType::kI32 ? int64_t{INT32_MIN} : INT64_MIN;
}

Scalar Highest(DType dtype) {
  if (IsFloat(dtype)) return std::numeric_limits<double>::infinity();
  if (dtype == DType::kBool) return int64_t{1};
  return dtype == DType::kI32 ? int64_t{INT32_MAX} : INT64_MAX;
}

}  // namespace landrace::scalar
