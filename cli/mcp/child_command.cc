#include "cli/mcp/child_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "archive/files.h"

namespace landrace {

absl::StatusOr<std::unique_ptr<ChildCommand>> ChildCommand::Start(
    std::vector<std::string> words, const std::filesystem::path& folder) {
  words.insert(words.begin(), "landrace");
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  constexpr int kToFile = O_WRONLY | O_CREAT | O_TRUNC;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (folder / "out").c_str(), kToFile,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (folder / "err").c_str(), kToFile,
                                   0600);
  static const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  pid_t process = 0;
  const int error =
      posix_spawn(&process, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return std::make_unique<ChildCommand>(process, folder);
  return absl::UnavailableError("cannot start " + program.string() + ": " + std::strerror(error));
}

ChildCommand::~ChildCommand() {
  if (process_ == 0) return;
  kill(process_, SIGTERM);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) continue;
}

std::optional<int> ChildCommand::Poll() {
  int status = 0;
  const pid_t ended = waitpid(process_, &status, WNOHANG);
  if (ended == 0) return std::nullopt;
  process_ = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string ChildCommand::Output() const { return FileContents(folder_ / "out").value_or(""); }
std::string ChildCommand::Errors() const { return FileContents(folder_ / "err").value_or(""); }

}  // namespace landrace
