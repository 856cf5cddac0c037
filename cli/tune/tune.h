// `landrace tune`.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

Exit TuneCommand(const Invocation& invocation);

}  // namespace landrace
