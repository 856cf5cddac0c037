#include "workers/runner_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "workers/channel.h"

namespace landrace {
namespace {

constexpr int kPollMs = 20;

std::string RunnerPath() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / "landrace-runner";
}

// Moves a descriptor clear of the numbers that the child's own will take.
int AboveChildDescriptors(int descriptor) {
  if (descriptor < 0 || descriptor > kRunnerSocket) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, kRunnerSocket + 1);
  close(descriptor);
  return moved;
}

// Gives an errno. The child has a process group of its own, which a terminal's Ctrl-C passes by.
int SpawnRunner(std::string path, int socket, int log, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&files, socket, kRunnerSocket);
  posix_spawn_file_actions_addclosefrom_np(&files, kRunnerSocket + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const std::array<char*, 2> arguments = {path.data(), nullptr};
  const int error = posix_spawn(&pid, path.c_str(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

std::string EndOfLog(int log) {
  constexpr off_t kLongest = 600;
  std::string text(kLongest, '\0');
  const off_t start = std::max<off_t>(lseek(log, 0, SEEK_END) - kLongest, 0);
  text.resize(std::max<ssize_t>(pread(log, text.data(), text.size(), start), 0));
  for (char& c : text) c = c >= ' ' && c <= '~' ? c : ' ';
  return text.erase(text.find_last_not_of(' ') + 1);
}

}  // namespace

absl::Status RunnerProcess::Start() {
  const std::string path = RunnerPath();
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = ends[0];
  const int far_end = AboveChildDescriptors(ends[1]);
  log_ = AboveChildDescriptors(memfd_create("landrace-runner", MFD_CLOEXEC));
  int error = errno;
  if (far_end >= 0 && log_ >= 0) {
    fcntl(log_, F_SETFL, O_APPEND);
    const std::lock_guard lock(mutex_);
    pid_t pid = 0;
    error = SpawnRunner(path, far_end, log_, pid);
    pid_ = error == 0 ? pid : 0;
  }
  close(far_end);
  if (pid_ != 0) return absl::OkStatus();
  End();
  return absl::UnavailableError(fmt::format("cannot start {}: {}", path, std::strerror(error)));
}

int RunnerProcess::End() {
  pid_t pid = 0;
  {
    const std::lock_guard lock(mutex_);
    std::swap(pid, pid_);
  }
  int status = 0;
  if (pid != 0) {
    kill(-pid, SIGKILL);
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
  }
  for (int* descriptor : {&socket_, &log_}) {
    if (*descriptor >= 0) close(*descriptor);
    *descriptor = -1;
  }
  return status;
}

bool RunnerProcess::Alive() {
  // An idle runner sends nothing, so anything to read is the end of the stream.
  pollfd socket{.fd = socket_, .events = POLLIN};
  if (pid_ != 0 && poll(&socket, 1, 0) > 0) End();
  return pid_ != 0;
}

void RunnerProcess::SetPaused(bool paused) {
  const std::lock_guard lock(mutex_);
  paused_ = paused;
  if (pid_ != 0) kill(-pid_, paused ? SIGSTOP : SIGCONT);
}

absl::Status RunnerProcess::AwaitReply(double deadline_seconds, const ShouldStop& stop) {
  pollfd socket{.fd = socket_, .events = POLLIN};
  for (double waited = 0; waited < deadline_seconds; waited += paused_ ? 0 : kPollMs * 1e-3) {
    if (poll(&socket, 1, kPollMs) > 0) return absl::OkStatus();
    if (stop && stop()) return absl::CancelledError("stopped");
  }
  return absl::DeadlineExceededError(fmt::format("no answer in {:g} s", deadline_seconds));
}

absl::Status RunnerProcess::Obituary() {
  const std::string log = EndOfLog(log_);
  const int status = End();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) {
    return absl::DeadlineExceededError("a run passed its deadline");
  }
  const std::string how =
      WIFSIGNALED(status)
          ? fmt::format("died of signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
          : fmt::format("exited with status {}", WEXITSTATUS(status));
  return absl::AbortedError(fmt::format("the process {}{}{}", how, log.empty() ? "" : ": ", log));
}

absl::StatusOr<proto::RunnerReply> RunnerProcess::Call(const proto::RunnerRequest& request,
                                                       double deadline_seconds,
                                                       const ShouldStop& stop) {
  while (paused_) {
    if (stop && stop()) return absl::CancelledError("stopped");
    poll(nullptr, 0, 2);
  }
  if (!Alive()) LR_RETURN_IF_ERROR(Start());
  if (ftruncate(log_, 0) != 0 || !SendMessage(socket_, request)) return Obituary();
  if (const absl::Status status = AwaitReply(deadline_seconds, stop); !status.ok()) {
    End();
    return status;
  }
  proto::RunnerReply reply;
  if (!ReceiveMessage(socket_, reply)) return Obituary();
  if (reply.spent()) End();
  if (reply.code() == 0) return reply;
  return absl::Status(static_cast<absl::StatusCode>(reply.code()), reply.message());
}

}  // namespace landrace
