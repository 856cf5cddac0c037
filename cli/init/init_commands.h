// `landrace init` and `landrace schema`: help with writing task and campaign files.
#pragma once

#include "cli/commands.h"

namespace landrace {

void DeclareInitCommands(Grammar program, Invocation& invocation);

}  // namespace landrace
