// The flags that several commands have.
#pragma once

#include <string>

#include "cli/flags/grammar.h"
#include "cli/flags/invocation.h"

namespace landrace {

// A command that takes --json.
Grammar AddCommand(Grammar parent, Invocation& in, const std::string& name,
                   Exit (*command)(const Invocation&), const std::string& help,
                   const std::string& example);

void AddTarget(Grammar app, Invocation& in);
void AddSet(Grammar app, Invocation& in);
void AddCandidates(Grammar app, Invocation& in);
void AddStarter(Grammar app, Invocation& in);
void AddSanitizer(Grammar app, Invocation& in);
// Those that `tune` shares with `run` and `resume`: of the search, and of its workers.
void AddRunFlags(Grammar app, Invocation& in);
void AddMachineFlags(Grammar app, Invocation& in);
// Those that a run stores.
void AddSettingsFlags(Grammar app, Invocation& in);
// The same, and those for its workers: what `run` shares with `resume`.
void AddSearchFlags(Grammar app, Invocation& in);

}  // namespace landrace
