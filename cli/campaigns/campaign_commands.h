// The commands that work on whole runs, and the flags that place a run.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

Exit CompareCommand(const Invocation& invocation);
Exit BackupCommand(const Invocation& invocation);

// For `run` and `resume`.
void AddHostingFlags(Grammar app, CampaignFlags& flags);
void DeclareCampaignCommands(Grammar program, Invocation& in);

}  // namespace landrace
