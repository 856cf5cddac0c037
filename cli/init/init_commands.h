// The commands that write a starter task and the schemas.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

void DeclareInitCommands(Grammar program, Invocation& invocation);

}  // namespace landrace
