#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <limits>
#include <thread>

#include "cli/flags/flag_values.h"
#include "cli/reports/json.h"
#include "cli/service/service_commands.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "workers/fleet/child_worker.h"
#include "workers/worker_loop.h"

namespace landrace {
namespace {

constexpr std::string_view kSocketScheme = "unix:";
constexpr double kDrainSeconds = 15;
// A coordinator that is a job may have to queue again.
constexpr double kFolderPatienceSeconds = 1800;

// So that workers end with the process that started them, even after kill -9.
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

absl::StatusOr<WorkerLoopOptions> ReadWorkerLoopOptions(const Invocation& invocation) {
  WorkerLoopOptions options;
  options.route = {invocation.connect.value_or(""), invocation.service.token_file};
  if (LeadsToFolder(options.route)) {
    options.patience_seconds = kFolderPatienceSeconds;
  } else {
    LR_RETURN_IF_ERROR(FindEndpoint(options.route).status());
  }
  LR_ASSIGN_OR_RETURN(options.target, ReadTarget(invocation.search.target));
  if (invocation.compilers) {
    LR_ASSIGN_OR_RETURN(const int64_t count,
                        ReadInteger("--compilers", *invocation.compilers, 1, 256));
    options.compilers = static_cast<int>(count);
  }
  options.drain_seconds = kDrainSeconds;
  options.local = invocation.parent.has_value();
  if (options.local) options.patience_seconds = std::numeric_limits<double>::infinity();
  if (invocation.service.patience) {
    LR_ASSIGN_OR_RETURN(options.patience_seconds,
                        ReadDuration("--patience", *invocation.service.patience));
  }
  return options;
}

WorkerLaunch LaunchForGpu(const WorkerLoopOptions& options, const std::string& gpu, int gpus) {
  const int compilers = options.compilers > 0 ? options.compilers
                                              : std::clamp(UsableCores() / gpus, 1, kMostCompilers);
  WorkerLaunch launch{
      {std::filesystem::read_symlink("/proc/self/exe"), "worker",
       "--connect=" + options.route.connect, "--target", "cuda", "--compilers",
       std::to_string(compilers), "--patience", fmt::format("{:f}s", options.patience_seconds),
       "--supervisor", std::to_string(getpid())},
      gpu};
  if (options.route.token_file)
    launch.command.push_back("--token-file=" + *options.route.token_file);
  return launch;
}

// A process for each GPU, so that the others go on when one fails. One that is killed starts again.
absl::Status ServeGpus(const WorkerLoopOptions& options, const std::vector<std::string>& gpus) {
  constexpr int kMostRestarts = 10;
  std::vector<pid_t> processes(gpus.size());
  std::vector<int> starts(gpus.size());
  std::vector<bool> ended(gpus.size());
  absl::Status outcome;
  while (!Interrupted() && std::count(ended.begin(), ended.end(), false) > 0) {
    for (size_t k = 0; k < gpus.size(); ++k) {
      int status = 0;
      if (ended[k] || (processes[k] != 0 && waitpid(processes[k], &status, WNOHANG) == 0)) continue;
      const bool ran = std::exchange(processes[k], 0) != 0;
      ended[k] = ran && (!WIFSIGNALED(status) || starts[k] > kMostRestarts);
      if (ended[k] && status != 0) {
        outcome.Update(absl::UnavailableError(
            fmt::format("the worker for GPU {} ended with {}", gpus[k], HowItEnded(status))));
      }
      if (ended[k]) continue;
      ++starts[k];
      LR_ASSIGN_OR_RETURN(processes[k],
                          SpawnWorker(LaunchForGpu(options, gpus[k], std::ssize(gpus))));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  EndWorkers(processes, std::chrono::seconds(23));
  return outcome;
}

}  // namespace

Exit WorkerCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_ASSIGN_OR_RETURN(const WorkerLoopOptions options, ReadWorkerLoopOptions(invocation));
  const Flag& parent = invocation.parent ? invocation.parent : invocation.service.supervisor;
  if (parent) LR_RETURN_IF_ERROR(EndWithParent(*parent));

  const auto gpus = parent ? std::vector<std::string>() : SeveralGpus(options.target);
  const absl::Status status =
      gpus.empty() ? RunWorkerLoop(options, Interrupted()) : ServeGpus(options, gpus);
  if (invocation.parent) RemoveOrphanedSocket(options.route.connect, *invocation.parent);
  if (!Interrupted()) LR_RETURN_IF_ERROR(status);
  const int exit_status = Interrupted() ? kExitInterrupted : kExitDone;
  if (invocation.report.json) Print(ExitJson(exit_status));
  return exit_status;
}

}  // namespace landrace
