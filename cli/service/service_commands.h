// The lasting coordinator, its workers and its clients.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

void DeclareServiceCommands(Grammar program, Invocation& in);

Exit WorkerCommand(const Invocation& invocation);
Exit ServeCommand(const Invocation& invocation);
Exit SubmitCommand(const Invocation& invocation);
Exit StatusCommand(const Invocation& invocation);
Exit CancelCommand(const Invocation& invocation);

}  // namespace landrace
