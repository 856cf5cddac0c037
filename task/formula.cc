#include "task/formula.h"

#include <fmt/format.h>

#include <algorithm>

namespace landrace {

std::optional<int64_t> EvaluateFormula(const proto::Formula& formula, int64_t size) {
  const std::string& op = formula.op();
  if (op.empty()) return formula.number();
  if (op == "dim") return size;
  if (formula.operands_size() != 2) return std::nullopt;
  const std::optional<int64_t> a = EvaluateFormula(formula.operands(0), size);
  const std::optional<int64_t> b = EvaluateFormula(formula.operands(1), size);
  if (!a || !b) return std::nullopt;
  if (op == "min") return std::min(*a, *b);
  if (op == "max") return std::max(*a, *b);
  int64_t result = 0;
  if (op == "+" && !__builtin_add_overflow(*a, *b, &result)) return result;
  if (op == "-" && !__builtin_sub_overflow(*a, *b, &result)) return result;
  if (op == "*" && !__builtin_mul_overflow(*a, *b, &result)) return result;
  if (*a < 0 || *b <= 0) return std::nullopt;
  if (op == "/") return *a / *b;
  if (op == "%") return *a % *b;
  if (op == "cdiv" && !__builtin_add_overflow(*a, *b, &result)) return (result - 1) / *b;
  return std::nullopt;
}

std::string FormulaText(const proto::Formula& formula, const std::string& dim,
                        FormulaSyntax syntax) {
  const std::string& op = formula.op();
  if (op == "dim") return dim;
  if (formula.operands_size() != 2) {
    return formula.number() < 0 ? fmt::format("({})", formula.number())
                                : std::to_string(formula.number());
  }
  const bool python = syntax == FormulaSyntax::kPython;
  const std::string a = FormulaText(formula.operands(0), dim, syntax);
  const std::string b = FormulaText(formula.operands(1), dim, syntax);
  if (op == "min" || op == "max") {
    return python ? fmt::format("{}({}, {})", op, a, b)
                  : fmt::format("std::{}<long long>({}, {})", op, a, b);
  }
  const std::string over = python ? "//" : "/";
  if (op == "cdiv") return fmt::format("(({0} + {1} - 1) {2} {1})", a, b, over);
  return fmt::format("({} {} {})", a, op == "/" ? over : op, b);
}

std::string ExtentText(const proto::Extent& extent, const std::string& dim, FormulaSyntax syntax) {
  return extent.has_formula() ? FormulaText(extent.formula(), dim, syntax)
                              : std::to_string(extent.size());
}

}  // namespace landrace
