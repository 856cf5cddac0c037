// Turns kernel files into executables, in child processes.
#pragma once

#include <deque>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/runner.pb.h"
#include "task/task.h"
#include "workers/deadlines.h"
#include "workers/sandbox/runner_process.h"

namespace landrace {

struct Compiled {
  proto::Executable executable;
  std::optional<proto::Result> failure;  // Its verdict, if it gets no further.
  double seconds = 0;
};

// Safe from any thread. It keeps as many processes as there have been callers at once.
class CompilePool {
 public:
  CompilePool(proto::Device device, Deadlines deadlines, SandboxOptions sandbox);

  // An error is not the kernel's fault.
  absl::StatusOr<Compiled> Compile(const Task& task, const proto::Kernel& kernel,
                                   const ShouldStop& stop);
  // The same CUDA plan, compiled so that tools can name its lines; as it was if that fails.
  proto::Executable WithLineNumbers(proto::Executable executable, const ShouldStop& stop);
  void SetPaused(bool paused);

 private:
  absl::Status Build(const Task& task, const proto::Kernel& kernel, const ShouldStop& stop,
                     proto::Executable& executable);
  absl::StatusOr<proto::Binary> RunCompiler(const proto::LaunchPlan& plan, const ShouldStop& stop);

  const proto::Device device_;
  const double deadline_seconds_;
  SandboxOptions sandbox_;

  std::mutex mutex_;
  bool paused_ = false;
  std::list<RunnerProcess> processes_;
  std::vector<RunnerProcess*> idle_;
  // By all that the compiler is given. The oldest entries go first.
  std::unordered_map<std::string, proto::Binary> cache_;
  std::deque<const std::string*> cache_order_;
};

}  // namespace landrace
