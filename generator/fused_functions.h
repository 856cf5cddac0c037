// Runs of operations that fast math computes as one function, in far fewer instructions.
#pragma once

#include <optional>
#include <string>

#include "generator/program.h"

namespace landrace {

struct FusedFunction {
  std::string name;  // Of a section in device/library.cuh.
  ValueId argument = 0;
};

// If the value is tanh(softplus(x)), as in Mish, or 1 + erf(x), as in GELU.
std::optional<FusedFunction> FindFusedFunction(const Program& program, ValueId id);

}  // namespace landrace
