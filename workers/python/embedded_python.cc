#include "workers/python/embedded_python.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include "task/source_text.h"

namespace landrace {

// A path, then its text, and so on up to a null.
extern const char* const kPythonPackage[];

namespace {

constexpr int kNoPyTorchStatus = 86;

// The working folder leaves the path, so that no file there can stand in for a library. The
// process ends with its parent, however that ends.
constexpr char kPythonStart[] = R"(import sys
sys.path[:] = [sys.argv.pop(1)] + [folder for folder in sys.path if folder]
import os, runpy, threading, time
def follow(parent=os.getppid(), sleep=time.sleep):
    while os.getppid() == parent: sleep(0.5)
    os.killpg(0, 9) if os.getpgrp() == os.getpid() else os._exit(1)
threading.Thread(target=follow, daemon=True).start()
try:
    if sys.version_info < (3, 10): raise ImportError("this Python is older than 3.10")
    import torch
except Exception as error:
    print(error)
    sys.exit(86)
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
)";

std::vector<char*> WordPointers(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> PythonEnvironment(const PythonCall& call) {
  const auto& changes = call.environment;
  std::vector<std::string> entries;
  for (char** entry = environ; call.inherits_environment && *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!changes.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : changes) entries.push_back(name + "=" + value);
  return entries;
}

std::string LastPrinted(const std::filesystem::path& log) {
  constexpr std::streamoff kMost = 1500;
  std::ifstream file(log, std::ios::binary | std::ios::ate);
  const std::streamoff size = std::max<std::streamoff>(file.tellg(), 0);
  std::string text(std::min(size, kMost), ' ');
  file.seekg(size - std::ssize(text)).read(text.data(), std::ssize(text));
  if (size > kMost) text.erase(0, text.find('\n') + 1);
  while (text.ends_with('\n')) text.pop_back();
  return front::AsUtf8(text);
}

absl::Status WithoutPyTorch(const std::string& cause) {
  return absl::FailedPreconditionError(fmt::format(
      "{}. Install PyTorch (pip install torch), or set LANDRACE_PYTHON to a Python that has it",
      cause));
}

absl::StatusOr<pid_t> StartPython(std::vector<std::string> words,
                                  std::vector<std::string> environment,
                                  const std::filesystem::path& log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error = posix_spawnp(&process, words[0].c_str(), &files, &attributes,
                                 WordPointers(words).data(), WordPointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return process;
  return WithoutPyTorch(fmt::format("cannot start {}: {}", words[0], std::strerror(error)));
}

// It leaves the process unreaped, so that its group's id stays its own.
absl::Status AwaitPython(pid_t process, const PythonCall& call) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    siginfo_t ended{};
    if (waitid(P_PID, process, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) {
      return absl::OkStatus();
    }
    if (call.cancelled && call.cancelled()) return absl::CancelledError("interrupted");
    if (call.limit && std::chrono::steady_clock::now() - start > *call.limit) {
      return absl::DeadlineExceededError(
          fmt::format("Python did not end within {} s", call.limit->count() / 1000));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

std::string PythonInterpreter() {
  const char* chosen = std::getenv("LANDRACE_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

absl::StatusOr<EmbeddedPython> EmbeddedPython::Unpack() {
  LR_ASSIGN_OR_RETURN(std::unique_ptr<Scratch> scratch, Scratch::Create());
  for (const char* const* entry = kPythonPackage; *entry != nullptr; entry += 2) {
    const std::filesystem::path file = scratch->path() / "package" / entry[0];
    std::error_code ignored;
    std::filesystem::create_directories(file.parent_path(), ignored);
    if (!(std::ofstream(file) << entry[1]).flush()) {
      return absl::UnavailableError(fmt::format("cannot write {}", file.string()));
    }
  }
  return EmbeddedPython(std::move(scratch));
}

std::vector<std::string> EmbeddedPython::Command(const std::string& module) const {
  return {PythonInterpreter(), "-c", kPythonStart, (folder() / "package").string(), module};
}

absl::Status EmbeddedPython::Run(const PythonCall& call) const {
  std::vector<std::string> words = Command(call.module);
  words.insert(words.end(), call.arguments.begin(), call.arguments.end());
  LR_ASSIGN_OR_RETURN(const pid_t process, StartPython(words, PythonEnvironment(call), log()));
  absl::Status waited = AwaitPython(process, call);
  kill(-process, SIGKILL);
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  if (!waited.ok() || status == 0) return waited;
  const std::string printed = LastPrinted(log());
  if (WIFEXITED(status) && WEXITSTATUS(status) == kNoPyTorchStatus) {
    return WithoutPyTorch(fmt::format("{} cannot import PyTorch: {}", words[0], printed));
  }
  return absl::AbortedError(fmt::format(
      "{} ended with {} {}{}{}", words[0], WIFSIGNALED(status) ? "signal" : "exit status",
      WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), printed.empty() ? "" : ":\n",
      printed));
}

}  // namespace landrace
