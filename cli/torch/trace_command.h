// `landrace trace`.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

void DeclareTraceCommand(Grammar program, Invocation& in);

}  // namespace landrace
