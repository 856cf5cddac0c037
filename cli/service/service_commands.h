// The lasting coordinator, and its clients.
#pragma once

#include "cli/commands.h"

namespace landrace {

// Where `serve` keeps its campaigns, and so where its clients look, unless they are told.
constexpr const char* kServedFolder = "campaigns";

Exit ServeCommand(const Invocation& invocation);
Exit SubmitCommand(const Invocation& invocation);
Exit StatusCommand(const Invocation& invocation);
Exit CancelCommand(const Invocation& invocation);

}  // namespace landrace
