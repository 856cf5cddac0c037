#include "workers/sandbox/confined_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "workers/sandbox/channel.h"
#include "workers/sandbox/host_paths.h"
#include "workers/sandbox/warden.h"

namespace landrace {
namespace {

// Gives an errno. The child's descriptor k is `descriptors[k]`, or /dev/null where that is -1. It
// has a process group of its own, which a terminal's Ctrl-C passes by.
int SpawnWarden(std::string path, const std::vector<int>& descriptors,
                const Environment& environment, pid_t& pid) {
  const int count = static_cast<int>(descriptors.size());
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  std::vector<Descriptor> copies;  // Clear of the numbers that they will take.
  for (int k = 0; k < count; ++k) {
    if (descriptors[k] < 0) {
      posix_spawn_file_actions_addopen(&files, k, "/dev/null", O_RDWR, 0);
    } else {
      copies.emplace_back(fcntl(descriptors[k], F_DUPFD_CLOEXEC, count));
      posix_spawn_file_actions_adddup2(&files, copies.back().get(), k);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&files, count);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::vector<std::string> entries;
  for (const auto& [name, value] : environment) entries.push_back(name + "=" + value);
  std::vector<char*> variables;
  for (std::string& entry : entries) variables.push_back(entry.data());
  variables.push_back(nullptr);
  const std::array<char*, 2> arguments = {path.data(), nullptr};
  const int error =
      posix_spawn(&pid, path.c_str(), &files, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ConfinedProcess>> ConfinedProcess::Start(
    std::unique_ptr<Scratch> scratch, const SandboxOptions& options,
    const std::vector<int>& passed) {
  std::unique_ptr<ConfinedProcess> process(new ConfinedProcess);
  LR_ASSIGN_OR_RETURN(process->policy_, PolicyFor(options, scratch->path()));
  process->scratch_ = std::move(scratch);
  LR_RETURN_IF_ERROR(process->StartWarden(passed));
  proto::WardenReport report;
  if (!SendMessage(process->socket_.get(), process->policy_.confinement) ||
      !ReceiveMessage(process->socket_.get(), report) || !report.has_guards()) {
    return absl::UnavailableError(fmt::format(
        "cannot start {} in its sandbox, which LANDRACE_SANDBOX=off would leave out: {}",
        RunnerPath().string(), process->EndOfLog()));
  }
  process->guards_ = report.guards();
  return process;
}

absl::Status ConfinedProcess::StartWarden(const std::vector<int>& passed) {
  std::array<Descriptor, 2> ends = MakeSocketPair();
  socket_ = std::move(ends[0]);
  log_ = Descriptor(memfd_create("landrace-runner", MFD_CLOEXEC));
  int error = errno;
  if (socket_ && log_) {
    fcntl(log_.get(), F_SETFL, O_APPEND);
    std::vector<int> descriptors = {-1, policy_.confinement.command().empty() ? -1 : log_.get(),
                                    log_.get()};
    descriptors.insert(descriptors.end(), passed.begin(), passed.end());
    descriptors.resize(kWardenSocket, -1);
    descriptors.push_back(ends[1].get());
    pid_t pid = 0;
    error = SpawnWarden(RunnerPath(), descriptors, policy_.environment, pid);
    if (error == 0) warden_ = pid;
  }
  if (warden_ != 0) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("cannot start {}: {}", RunnerPath().string(), std::strerror(error)));
}

ConfinedProcess::~ConfinedProcess() {
  if (warden_ == 0) return;
  shutdown(socket_.get(), SHUT_WR);
  kill(warden_, SIGCONT);
  while (waitpid(warden_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void ConfinedProcess::SetPaused(bool paused) const {
  send(socket_.get(), paused ? &kWardenPause : &kWardenResume, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

const proto::WardenReport* ConfinedProcess::AwaitEnd(double seconds) {
  pollfd socket{.fd = socket_.get(), .events = POLLIN};
  if (!end_ && poll(&socket, 1, static_cast<int>(seconds * 1000)) > 0) {
    // A warden that was killed takes its process with it.
    if (!ReceiveMessage(socket_.get(), end_.emplace())) end_->set_wait_status(SIGKILL);
  }
  return end_ ? &*end_ : nullptr;
}

std::string ConfinedProcess::EndOfLog() const {
  constexpr off_t kLongest = 600;
  std::string text(kLongest, '\0');
  const off_t start = std::max<off_t>(lseek(log_.get(), 0, SEEK_END) - kLongest, 0);
  text.resize(std::max<ssize_t>(pread(log_.get(), text.data(), text.size(), start), 0));
  for (char& c : text) c = c >= ' ' && c <= '~' ? c : ' ';
  return text.erase(text.find_last_not_of(' ') + 1);
}

void ConfinedProcess::ClearLog() const {
  while (ftruncate(log_.get(), 0) != 0 && errno == EINTR) {
  }
}

std::string EndingText(const proto::WardenReport& end) {
  if (!end.exceeded().empty()) return end.exceeded();
  const int status = end.wait_status();
  return WIFSIGNALED(status)
             ? fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace landrace
