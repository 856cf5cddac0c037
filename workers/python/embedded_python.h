// Runs the Python package that is built into the binary, under the user's own interpreter.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "task/status.h"
#include "workers/sandbox/scratch.h"

namespace landrace {

struct PythonCall {
  std::string module;  // Run as `python -m` would: "landrace.tracing".
  std::vector<std::string> arguments;
  std::map<std::string, std::string> environment;  // Over this process's own.
  bool inherits_environment = true;                // If not, `environment` is all that it gets.
  std::optional<std::chrono::milliseconds> limit;
  std::function<bool()> cancelled;  // Polled, if set.
};

// LANDRACE_PYTHON, or else "python3", which is looked for on PATH.
std::string PythonInterpreter();

class EmbeddedPython {
 public:
  static absl::StatusOr<EmbeddedPython> Unpack();

  // Holds the package, and has room for a call's own files. It goes with this object.
  const std::filesystem::path& folder() const { return scratch_->path(); }

  // The words that start a module, for a caller that makes the process itself.
  std::vector<std::string> Command(const std::string& module) const;

  // Waits for the end. The process is not confined, and takes its children with it. It has no
  // input, and what it prints goes to log(), so results must travel in files.
  // FailedPrecondition: no interpreter, or none with PyTorch, in words for the user. Otherwise
  // Cancelled, DeadlineExceeded, or Aborted with how it ended and the last that it printed.
  absl::Status Run(const PythonCall& call) const;
  std::filesystem::path log() const { return folder() / "python.log"; }

 private:
  explicit EmbeddedPython(std::unique_ptr<Scratch> scratch) : scratch_(std::move(scratch)) {}

  std::unique_ptr<Scratch> scratch_;
};

}  // namespace landrace
