#include "tests/cli/program.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <sstream>
#include <thread>
#include <utility>

#include "archive/files.h"

namespace landrace {
inline namespace child_process {
namespace {

std::string Captured(int descriptor) {
  return FileContents(fmt::format("/proc/self/fd/{}", descriptor)).value_or("");
}

// The state and the parent, which follow the name in /proc/PID/stat.
std::pair<char, pid_t> StateOf(const std::string& process) {
  const std::string line = FileContents("/proc/" + process + "/stat").value_or("");
  std::pair<char, pid_t> state = {'X', 0};
  std::istringstream(line.substr(line.rfind(')') + 1)) >> state.first >> state.second;
  return state;
}

}  // namespace

Program::Program(const std::filesystem::path& working_folder, std::vector<std::string> arguments)
    : out_(memfd_create("out", MFD_CLOEXEC)), err_(memfd_create("err", MFD_CLOEXEC)) {
  std::string path = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "landrace";
  std::vector<char*> words = {path.data()};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, out_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, err_, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&files, working_folder.c_str());
  EXPECT_EQ(posix_spawn(&process_, path.c_str(), &files, nullptr, words.data(), environ), 0);
  posix_spawn_file_actions_destroy(&files);
}

Program::~Program() {
  Signal(SIGKILL);
  Wait();
  close(out_);
  close(err_);
}

Ending Program::Wait() {
  int status = 0;
  if (process_ <= 0 || waitpid(std::exchange(process_, 0), &status, 0) < 0) return {.status = -1};
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), Captured(out_),
          Captured(err_)};
}

void Program::Signal(int signal) const {
  if (process_ > 0) kill(process_, signal);
}

std::string Program::AwaitLine(const std::string& start) const {
  for (bool running = true; running; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    running = IsRunning(process_);
    std::istringstream lines(Captured(err_));
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      if (line.starts_with(start)) return line.substr(start.size());
    }
  }
  ADD_FAILURE() << "no line starts with '" << start << "' in:\n" << Captured(err_);
  return "";
}

std::vector<pid_t> Program::Children() const {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (StateOf(name).second == process_) children.push_back(std::stoi(name));
  }
  return children;
}

bool IsRunning(pid_t process) {
  const char state = StateOf(std::to_string(process)).first;
  return state != 'X' && state != 'Z';
}

}  // namespace child_process
}  // namespace landrace
