#include "generator/expression.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>

namespace landrace {
namespace {

using Binding = Expression::Binding;

Expression Infix(const Expression& a, std::string_view symbol, const Expression& b,
                 Binding binding) {
  // Floating operations do not associate, and mixed comparisons and bit operations read badly.
  const auto tighter = static_cast<Binding>(static_cast<int>(binding) - 1);
  return {fmt::format("{} {} {}", a.Within(binding == Binding::kLoose ? tighter : binding), symbol,
                      b.Within(tighter)),
          binding};
}

Expression Call(const std::string& function, const std::vector<Expression>& arguments) {
  std::string text;
  for (const Expression& argument : arguments) text += (text.empty() ? "" : ", ") + argument.text;
  return fmt::format("{}({})", function, text);
}

Expression Convert(const std::string& type, const Expression& value) {
  return {fmt::format("({}){}", type, value.Within(Binding::kPrefix)), Binding::kPrefix};
}

// Signed overflow is undefined, so integers wrap by way of their unsigned type.
Expression Arithmetic(Dialect& dialect, DType type, const Expression& a, std::string_view symbol,
                      const Expression& b, Binding binding) {
  if (IsFloat(type)) return Infix(a, symbol, b, binding);
  return Convert(dialect.Type(type),
                 Infix(Convert(dialect.UnsignedType(type), a), symbol, b, binding));
}

Expression PrintCast(Dialect& dialect, DType from, DType to, const Expression& value) {
  if (to == DType::kBool) return Infix(value, "!=", {"0"}, Binding::kLoose);
  if (IsFloat(from) && !IsFloat(to))
    return dialect.FloatToInteger(value.Within(Binding::kAtom), from, to);
  const DType computed = ComputeType(to);
  Expression converted = from == computed ? value : Convert(dialect.Type(computed), value);
  if (computed == to) return converted;
  return dialect.Widen(dialect.Narrow(converted.text, to), to);
}

Expression PrintReal(Dialect& dialect, DType type, double value) {
  if (type == DType::kF32) value = static_cast<float>(value);
  std::string text;
  if (std::isfinite(value)) {
    text = type == DType::kF32 ? fmt::format("{}", static_cast<float>(value))
                               : fmt::format("{}", value);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    if (type == DType::kF32) text += 'f';
  } else {
    text = dialect.NonFinite(value, type);
  }
  return {text, text[0] == '-' || text[0] == '(' ? Binding::kPrefix : Binding::kAtom};
}

bool SeeksLargest(Combiner combiner) {
  return combiner == Combiner::kMax || combiner == Combiner::kArgMax;
}

int64_t LargestInteger(DType type) {
  return type == DType::kI32 ? std::numeric_limits<int32_t>::max()
                             : std::numeric_limits<int64_t>::max();
}

}  // namespace

Expression PrintLiteral(Dialect& dialect, DType type, const Scalar& value) {
  dialect.Type(type);  // On OpenCL, naming double enables it.
  if (IsFloat(type)) return PrintReal(dialect, type, std::get<double>(value));
  int64_t number = std::get<int64_t>(value);
  if (type == DType::kBool) return {number != 0 ? "true" : "false"};
  if (type == DType::kI32) number = static_cast<int32_t>(number);
  const std::string suffix = type == DType::kI64 ? dialect.Int64Suffix() : "";
  // The lowest integer has no literal of its own type.
  if (number == -LargestInteger(type) - 1)
    return {fmt::format("{}{} - 1", number + 1, suffix), Binding::kSum};
  return {fmt::format("{}{}", number, suffix), number < 0 ? Binding::kPrefix : Binding::kAtom};
}

Expression PrintOperation(Dialect& dialect, const Value& value, DType from,
                          const std::vector<Expression>& operands, bool fast_math) {
  const DType type = value.type;
  const Expression& a = operands.front();
  const Expression& b = operands.back();
  const auto math = [&](const std::string& name) {
    return Call(dialect.MathFunction(name, type, fast_math), operands);
  };
  const auto generic = [&](const std::string& name) {
    return Call(dialect.GenericFunction(name, type), operands);
  };
  const auto negated = [&] {
    return IsFloat(type) ? Expression("-" + a.Within(Binding::kAtom), Binding::kPrefix)
                         : Arithmetic(dialect, type, {"0"}, "-", a, Binding::kSum);
  };
  const auto count = [&] {
    return Infix(b, "&", {type == DType::kI32 ? "31" : "63"}, Binding::kLoose);
  };
  switch (value.op) {
    case Op::kAdd:
      return Arithmetic(dialect, type, a, "+", b, Binding::kSum);
    case Op::kSub:
      return Arithmetic(dialect, type, a, "-", b, Binding::kSum);
    case Op::kMul:
      return Arithmetic(dialect, type, a, "*", b, Binding::kProduct);
    case Op::kDiv:
      return fast_math && type == DType::kF32 ? math("divide")
                                              : Infix(a, "/", b, Binding::kProduct);
    case Op::kNeg:
      return negated();
    case Op::kAbs:
      return IsFloat(type) ? math("fabs")
                           : Call(dialect.GenericFunction("maximum", type), {a, negated()});
    case Op::kRound:
      return math("rint");
    case Op::kMin:
      return generic("minimum");
    case Op::kMax:
      return generic("maximum");
    case Op::kFloorDiv:
      return generic("floor_div");
    case Op::kMod:
      return generic("floor_mod");
    case Op::kShiftLeft:
      return Arithmetic(dialect, type, a, "<<", count(), Binding::kLoose);
    case Op::kShiftRight:
      return Infix(a.Within(Binding::kPrefix), ">>", count(), Binding::kLoose);
    case Op::kNot:
      return {(type == DType::kBool ? "!" : "~") + a.Within(Binding::kAtom), Binding::kPrefix};
    case Op::kAnd:
      return Infix(a, type == DType::kBool ? "&&" : "&", b, Binding::kLoose);
    case Op::kOr:
      return Infix(a, type == DType::kBool ? "||" : "|", b, Binding::kLoose);
    case Op::kXor:
      return Infix(a, type == DType::kBool ? "!=" : "^", b, Binding::kLoose);
    case Op::kLess:
      return Infix(a, "<", b, Binding::kLoose);
    case Op::kLessEqual:
      return Infix(a, "<=", b, Binding::kLoose);
    case Op::kEqual:
      return Infix(a, "==", b, Binding::kLoose);
    case Op::kNotEqual:
      return Infix(a, "!=", b, Binding::kLoose);
    case Op::kWhere:
      return {fmt::format("{} ? {} : {}", a.Within(Binding::kSum),
                          operands[1].Within(Binding::kSum), b.Within(Binding::kSum)),
              Binding::kLoose};
    case Op::kCast:
      return PrintCast(dialect, from, value.rounding, a);
    default:
      return math(std::string(OpName(value.op)));  // These have C's names.
  }
}

Expression PrintCombination(Dialect& dialect, Combiner combiner, DType type, const Expression& a,
                            const Expression& b) {
  Op op = SeeksLargest(combiner) ? Op::kMax : Op::kMin;
  if (combiner == Combiner::kSum) op = Op::kAdd;
  if (combiner == Combiner::kProduct) op = Op::kMul;
  return PrintOperation(dialect, {.type = type, .op = op}, type, {a, b}, false);
}

Expression PrintNeutral(Dialect& dialect, Combiner combiner, DType type) {
  if (combiner == Combiner::kSum || combiner == Combiner::kProduct) {
    const int64_t unit = combiner == Combiner::kSum ? 0 : 1;
    return PrintLiteral(dialect, type,
                        IsFloat(type) ? Scalar(static_cast<double>(unit)) : Scalar(unit));
  }
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (IsFloat(type))
    return PrintLiteral(dialect, type, SeeksLargest(combiner) ? -kInfinity : kInfinity);
  return PrintLiteral(dialect, type,
                      SeeksLargest(combiner) ? -LargestInteger(type) - 1 : LargestInteger(type));
}

std::string PrintBeats(Combiner combiner, DType type, const std::string& challenger,
                       const std::string& holder) {
  const bool largest = SeeksLargest(combiner);
  if (!IsFloat(type)) return fmt::format("{} {} {}", challenger, largest ? '>' : '<', holder);
  // The first NaN beats any number, and is never beaten.
  return fmt::format("!({0} {1} {2}) && {2} == {2}", challenger, largest ? "<=" : ">=", holder);
}

}  // namespace landrace
