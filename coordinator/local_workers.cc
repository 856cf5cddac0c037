#include "coordinator/local_workers.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

namespace landrace {
namespace {

constexpr int kRestartsPerWorker = 3;

std::string HowItEnded(int status) {
  return WIFSIGNALED(status) ? fmt::format("signal {}", WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

}  // namespace

LocalWorkers::LocalWorkers(std::vector<std::string> command, int count)
    : command_(std::move(command)), processes_(count) {}

LocalWorkers::~LocalWorkers() {
  std::erase(processes_, 0);
  for (const pid_t process : processes_) kill(process, SIGTERM);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  for (const pid_t process : processes_) {
    while (waitpid(process, nullptr, WNOHANG) == 0) {
      if (std::chrono::steady_clock::now() > deadline) {
        kill(-process, SIGKILL);
        break;  // One that is stuck in a driver may never be reaped.
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

absl::Status LocalWorkers::Tend(uint64_t progress) {
  if (std::exchange(progress_, progress) != progress) fruitless_ends_ = 0;
  for (pid_t& process : processes_) {
    if (process != 0) {
      int status = 0;
      if (waitpid(process, &status, WNOHANG) == 0) continue;
      process = 0;
      if (++fruitless_ends_ > kRestartsPerWorker * static_cast<int>(processes_.size())) {
        return absl::UnavailableError(
            fmt::format("the local worker ended {} times without a result, last with {}; "
                        "`landrace doctor` checks the device",
                        fruitless_ends_, HowItEnded(status)));
      }
    }
    LR_ASSIGN_OR_RETURN(process, Spawn());
  }
  return absl::OkStatus();
}

absl::StatusOr<pid_t> LocalWorkers::Spawn() {
  std::vector<char*> arguments;
  arguments.reserve(command_.size() + 1);
  for (std::string& argument : command_) arguments.push_back(argument.data());
  arguments.push_back(nullptr);

  // Standard output belongs to the report.
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  // In a group of its own, a terminal's Ctrl-C cannot kill a runner and pass for a kernel's crash.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  pid_t process = 0;
  const int error =
      posix_spawn(&process, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return process;
  return absl::UnavailableError(
      fmt::format("cannot start {}: {}", command_[0], std::strerror(error)));
}

}  // namespace landrace
