// Runs the Python-like statements of `compute`, which builds their graph. Mistakes are thrown.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "task/sizes.h"
#include "task/value.h"

namespace landrace::front {

struct Variable {
  Value value;
  int line = 0;  // Of its last assignment, or 0 if it is a dim or an input as it came.
};

using Scope = std::map<std::string, Variable>;

Scope ScopeOf(const Sizes& sizes);

void RunCompute(std::string_view text, int first_line, GraphBuilder& graph, Scope& scope);

// One expression over numbers and `sizes`.
double EvaluateReal(std::string_view text, int line, const Sizes& sizes);

}  // namespace landrace::front
