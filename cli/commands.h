// The whole command line, and the commands that have no folder of their own.
#pragma once

#include "cli/flags/invocation.h"

namespace landrace {

// A folder declares the commands that it implements.
void DeclareProgram(Grammar program, Invocation& in);
void DeclareExportCommand(Grammar program, Invocation& in);

Exit RunCommand(const Invocation& invocation);
Exit ResumeCommand(const Invocation& invocation);
Exit ShowCommand(const Invocation& invocation);
Exit CheckCommand(const Invocation& invocation);
Exit ExportCommand(const Invocation& invocation);
Exit DoctorCommand(const Invocation& invocation);

}  // namespace landrace
