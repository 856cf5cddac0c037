// `landrace mcp`: serves a coding agent over standard input and output. See docs/mcp.md.
#pragma once

#include "cli/commands.h"

namespace landrace {

void DeclareMcpCommand(Grammar program, Invocation& invocation);

}  // namespace landrace
