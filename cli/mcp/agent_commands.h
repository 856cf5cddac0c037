// The commands for coding agents.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

struct AddFlags {
  Flag idea, parent, tune;
};

void DeclareMcpCommand(Grammar program, Invocation& in);

Exit McpCommand(const Invocation& invocation);

// Both take the task from `invocation.task`, and the run from `invocation.out`.
Exit BriefCommand(const Invocation& invocation);
Exit AddKernelCommand(const Invocation& invocation, const AddFlags& flags);

}  // namespace landrace
