// Finds variables in OpenCL C that outlast a run, and so could carry an answer to the next.
#pragma once

#include "task/status.h"
#include "workers/device/tokens.h"

namespace landrace {

// FailedPrecondition names a mutable program-scope or static variable. `tokens` are preprocessed.
absl::Status RefuseProgramVariables(const Tokens& tokens);
// The same for data that is put in a section of the program's choosing.
absl::Status RefuseSections(const Tokens& tokens);

}  // namespace landrace
