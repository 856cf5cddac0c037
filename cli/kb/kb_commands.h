// The `kb` commands that ask a knowledge base, or move what it knows.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

// Those of kb_upkeep.h too.
void DeclareKbCommands(Grammar program, Invocation& in);

Exit KbQueryCommand(const Invocation& invocation);
Exit KbStatsCommand(const Invocation& invocation);
Exit KbExportCommand(const Invocation& invocation);
Exit KbImportCommand(const Invocation& invocation);
Exit KbStarterCommand(const Invocation& invocation);
Exit KbServeCommand(const Invocation& invocation);

}  // namespace landrace
