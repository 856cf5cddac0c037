// What signals do to a command.
#pragma once

#include <atomic>
#include <string>

namespace landrace {

// A write to a closed pipe fails, and does not end the process.
void SurviveClosedPipes();

// From now on SIGINT, SIGTERM and SIGHUP set Interrupted(). If the command has not wound up some
// seconds later, the process exits anyway, with status 130.
void WindUpOnInterrupt();
const std::atomic<bool>& Interrupted();

// For a command with nothing to wind up: those signals print `last_words` and exit with 130.
void ExitOnInterrupt(const std::string& last_words);

}  // namespace landrace
