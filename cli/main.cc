// Runs the command that the words name, and turns its outcome into an exit status.
#include <algorithm>
#include <csignal>
#include <cstdio>

#include "cli/commands.h"
#include "cli/reports/json.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"

namespace landrace {
namespace {

Exit Dispatch(const std::vector<std::string>& words) {
  Invocation invocation;
  const auto declare = [&](Grammar program) { DeclareProgram(program, invocation); };
  LR_ASSIGN_OR_RETURN(const Grammar::Action action, Grammar::Parse(words, declare));
  return action();
}

int Conclude(const Exit& exit, bool json) {
  int status = kExitFailed;
  if (exit.ok()) {
    status = *exit;
  } else {
    if (absl::IsInvalidArgument(exit.status())) status = kExitBadInput;
    if (Interrupted()) status = kExitInterrupted;
    const std::string message(exit.status().message());
    Tell("landrace: " + message);
    if (json) Print(ErrorJson(message, status));
  }
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
  Tell("landrace: cannot write to standard output");
  return std::max(status, kExitFailed);
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const bool json = std::find(words.begin(), words.end(), "--json") != words.end();
  landrace::SurviveClosedPipes();
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like a full disk.
  try {
    return landrace::Conclude(landrace::Dispatch(words), json);
  } catch (const std::exception& error) {
    return landrace::Conclude(absl::InternalError(error.what()), json);
  }
}
