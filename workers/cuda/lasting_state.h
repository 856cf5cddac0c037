// Finds memory in a PTX module that outlasts a run, and so could carry an answer to the next.
#pragma once

#include <string_view>

#include "task/status.h"
#include "workers/device/tokens.h"

namespace landrace {

// FailedPrecondition names a variable that the launched kernels could write, or that only host code
// could fill. `live` is what they reach; `unit` is the source, as PTX does not say what was const.
absl::Status RefuseLastingState(const Tokens& live, std::string_view unit);

}  // namespace landrace
