// Scalar expressions as source text, with only the parentheses that they need.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "generator/dialect.h"
#include "generator/program.h"

namespace landrace {

struct Expression {
  enum class Binding { kAtom, kPrefix, kProduct, kSum, kLoose };

  Expression(std::string text = "", Binding binding = Binding::kAtom)  // NOLINT(*-explicit-*)
      : text(std::move(text)), binding(binding) {}

  // The text, in parentheses if it binds more loosely than `loosest`.
  std::string Within(Binding loosest) const { return binding > loosest ? "(" + text + ")" : text; }

  std::string text;
  Binding binding;
};

Expression PrintLiteral(Dialect& dialect, DType type, const Scalar& value);
// `from` is the type of the last operand.
Expression PrintOperation(Dialect& dialect, const Value& value, DType from,
                          const std::vector<Expression>& operands, bool fast_math);

// An arg-reduction combines, and starts, like the plain extreme.
Expression PrintCombination(Dialect& dialect, Combiner combiner, DType type, const Expression& a,
                            const Expression& b);
Expression PrintNeutral(Dialect& dialect, Combiner combiner, DType type);
// Whether `challenger` replaces `holder` in an arg-reduction that meets it later.
std::string PrintBeats(Combiner combiner, DType type, const std::string& challenger,
                       const std::string& holder);

}  // namespace landrace
