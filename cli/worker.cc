#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <limits>

#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/json.h"
#include "cli/signals.h"
#include "cli/words.h"
#include "coordinator/server.h"
#include "workers/agent.h"

namespace landrace {
namespace {

constexpr std::string_view kSocketScheme = "unix:";

// So that a run's own workers end with it, even after kill -9.
absl::Status EndWithParent(const std::string& flag) {
  LR_ASSIGN_OR_RETURN(const int64_t parent,
                      ReadInteger("--parent", flag, 1, std::numeric_limits<pid_t>::max()));
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  std::signal(SIGTTOU, SIG_IGN);  // It writes to the run's terminal from another process group.
  return getppid() == parent ? absl::OkStatus() : absl::UnavailableError("the run has ended");
}

// A run that was killed leaves its private socket to its workers to remove.
void RemoveOrphanedSocket(const std::string& address, const std::string& parent) {
  if (std::to_string(getppid()) == parent || !address.starts_with(kSocketScheme)) return;
  const std::filesystem::path socket = address.substr(kSocketScheme.size());
  std::error_code ignored;
  if (std::filesystem::is_socket(socket, ignored) && std::filesystem::remove(socket, ignored)) {
    std::filesystem::remove(socket.parent_path(), ignored);
  }
}

}  // namespace

Exit WorkerCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  AgentOptions options;
  options.address = invocation.connect.value_or("");
  if (!options.address.starts_with(kSocketScheme)) {
    LR_RETURN_IF_ERROR(ParseHostAndPort(options.address).status());
  }
  LR_ASSIGN_OR_RETURN(options.target, ReadTarget(invocation.search.target));
  if (invocation.compilers) {
    LR_ASSIGN_OR_RETURN(const int64_t count,
                        ReadInteger("--compilers", *invocation.compilers, 1, 256));
    options.compilers = static_cast<int>(count);
  }
  if (invocation.parent) LR_RETURN_IF_ERROR(EndWithParent(*invocation.parent));

  const absl::Status status = RunAgent(options, Interrupted());
  if (invocation.parent) RemoveOrphanedSocket(options.address, *invocation.parent);
  if (!Interrupted()) LR_RETURN_IF_ERROR(status);
  const int exit_status = Interrupted() ? kExitInterrupted : kExitDone;
  if (invocation.report.json) Print(ExitJson(exit_status));
  return exit_status;
}

}  // namespace landrace
