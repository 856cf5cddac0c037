#include "workers/fleet/child_worker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <thread>

namespace landrace {
namespace {

constexpr const char* kVisibleGpus = "CUDA_VISIBLE_DEVICES";

std::vector<std::string> EnvironmentOf(const WorkerLaunch& launch) {
  std::vector<std::string> entries;
  if (launch.gpu) entries.push_back(fmt::format("{}={}", kVisibleGpus, *launch.gpu));
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (launch.gpu && name == kVisibleGpus) continue;
    if (std::count(launch.hidden.begin(), launch.hidden.end(), name) == 0)
      entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<char*> NullEnded(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The driver knows which entries are valid, and which cards a cgroup hides. It is asked in a child,
// as a process that has loaded it keeps the cards open. Call it before gRPC has started.
int CountGpus() {
  const pid_t child = fork();
  if (child == 0) {
    void* driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver == nullptr) _exit(0);
    const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
    const auto get_count = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
    int count = 0;
    const bool known =
        init != nullptr && get_count != nullptr && init(0) == 0 && get_count(&count) == 0;
    _exit(known ? std::min(count, 255) : 0);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                               : 0;
}

}  // namespace

absl::StatusOr<pid_t> SpawnWorker(const WorkerLaunch& launch) {
  std::vector<std::string> command = launch.command;
  std::vector<std::string> environment = EnvironmentOf(launch);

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
  const int error = posix_spawn(&process, command[0].c_str(), &files, &attributes,
                                NullEnded(command).data(), NullEnded(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return process;
  return absl::UnavailableError(
      fmt::format("cannot start {}: {}", command[0], std::strerror(error)));
}

void EndWorkers(const std::vector<pid_t>& processes, std::chrono::seconds patience) {
  for (const pid_t process : processes) {
    if (process != 0) kill(process, SIGTERM);
  }
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (const pid_t process : processes) {
    while (process != 0 && waitpid(process, nullptr, WNOHANG) == 0) {
      if (std::chrono::steady_clock::now() > deadline) {
        kill(-process, SIGKILL);
        break;  // One that is stuck in a driver may never be reaped.
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

std::string HowItEnded(int status) {
  return WIFSIGNALED(status) ? fmt::format("signal {}", WTERMSIG(status))
                             : fmt::format("exit status {}", WEXITSTATUS(status));
}

std::vector<std::string> SplitGpus(const std::optional<std::string>& visible, int count) {
  std::vector<std::string> gpus;
  std::istringstream entries(visible.value_or(""));
  for (std::string entry; std::ssize(gpus) < count; gpus.push_back(entry)) {
    entry = std::to_string(gpus.size());
    if (visible && !std::getline(entries, entry, ',')) break;
  }
  if (gpus.size() < 2) gpus.clear();
  return gpus;
}

std::vector<std::string> SeveralGpus(proto::Target target) {
  if (target == proto::TARGET_OPENCL) return {};
  const char* visible = std::getenv(kVisibleGpus);
  if (visible == nullptr) return SplitGpus(std::nullopt, CountGpus());
  if (std::strchr(visible, ',') == nullptr) return {};
  return SplitGpus(visible, CountGpus());
}

int UsableCores() {
  cpu_set_t cores;
  return std::max(1, sched_getaffinity(0, sizeof(cores), &cores) == 0
                         ? CPU_COUNT(&cores)
                         : static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace landrace
