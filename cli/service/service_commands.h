// The lasting coordinator, and its clients.
#pragma once

#include "cli/commands.h"

namespace landrace {

Exit ServeCommand(const Invocation& invocation);
Exit SubmitCommand(const Invocation& invocation);
Exit StatusCommand(const Invocation& invocation);
Exit CancelCommand(const Invocation& invocation);

}  // namespace landrace
