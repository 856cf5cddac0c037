// Sizes in a launch plan that depend on the run-time dim.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/task.pb.h"

namespace landrace {

// The operators are + - * / % cdiv min max, each with two operands. There is no value after an
// overflow, or where a division has a negative operand or a zero divisor, so C and Python agree.
std::optional<int64_t> EvaluateFormula(const proto::Formula& formula, int64_t size);

enum class FormulaSyntax { kCpp, kPython };

// `dim` is the variable that holds the size. In C++ it is a long long, and <algorithm> is needed.
std::string FormulaText(const proto::Formula& formula, const std::string& dim,
                        FormulaSyntax syntax);
// The formula, or else the size.
std::string ExtentText(const proto::Extent& extent, const std::string& dim, FormulaSyntax syntax);

}  // namespace landrace
