// The commands' names and flags. A folder of cli/ declares those that it implements.
#pragma once

#include <string>

#include "cli/commands.h"
#include "cli/grammar.h"

namespace landrace {

// A command that takes --json.
Grammar AddCommand(Grammar parent, Invocation& in, const std::string& name,
                   Exit (*command)(const Invocation&), const std::string& help,
                   const std::string& example);

void AddTarget(Grammar app, Invocation& in);
void AddSet(Grammar app, Invocation& in);
// Those that a run stores.
void AddSettingsFlags(Grammar app, Invocation& in);
// The same, and those for its workers: what `run` shares with `resume`.
void AddSearchFlags(Grammar app, Invocation& in);
// For every command that takes PyTorch files.
void DeclareTorchFlags(Grammar command, TorchFlags& flags);

// Every command.
void DeclareProgram(Grammar program, Invocation& in);
void DeclareSearchCommands(Grammar program, Invocation& in);
void DeclareInitCommands(Grammar program, Invocation& invocation);
void DeclareExportCommand(Grammar program, Invocation& in);
void DeclareTraceCommand(Grammar program, Invocation& in);
void DeclareKbCommands(Grammar program, Invocation& in);
void DeclareServiceCommands(Grammar program, Invocation& in);
void DeclareMcpCommand(Grammar program, Invocation& in);

}  // namespace landrace
