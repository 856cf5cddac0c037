// A reduction keeps its axes unless told otherwise, where PyTorch's drops them. Code that was
// written for PyTorch's rule can be valid under both and mean something else. These follow such a
// result, and throw a Mistake where its use makes sense only if the axes had been dropped.
#pragma once

#include <string_view>
#include <vector>

#include "task/call.h"

namespace landrace::front {

// For the result of an operator or a subscript.
void FollowKeptAxes(const std::vector<const Value*>& operands, Value& result);

// For the result of a function.
void FollowKeptAxes(const Call& call, std::string_view signature, Value& result);

}  // namespace landrace::front
