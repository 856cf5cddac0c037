// One run of a plan under one of NVIDIA's tools, in the sandbox.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "task/task.h"
#include "workers/sandbox/confined_process.h"
#include "workers/sandbox/runner_process.h"

namespace landrace {

struct ToolOutcome {
  std::string report;   // What the tool wrote, even if it was cut short.
  std::string log;      // The end of what it printed besides.
  std::string problem;  // Why the plan did not run to its end; empty if it did.
  bool timed_out = false;
};

class ToolRun {
 public:
  // `command` is the tool and its options, to which a report file and the runner are added.
  static absl::StatusOr<std::unique_ptr<ToolRun>> Start(std::vector<std::string> command,
                                                        const proto::SingleRun& run,
                                                        bool keeps_privileges);

  // Waits until `seconds` after the start, or until the report so far is `enough`, and leaves
  // nothing running. Its only error is Cancelled.
  absl::StatusOr<ToolOutcome> Finish(double seconds, const ShouldStop& stop,
                                     bool (*enough)(const std::string& report) = nullptr);

 private:
  explicit ToolRun(std::unique_ptr<ConfinedProcess> process) : process_(std::move(process)) {}
  std::string Problem(const proto::WardenReport& end) const;

  std::unique_ptr<ConfinedProcess> process_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// The names that the plan's kernels have in its code, each once.
std::vector<std::string> LaunchedSymbols(const proto::Executable& executable);

// The device memory that the run takes, with its context.
int64_t SingleRunBytes(const Task& task, const proto::LaunchPlan& plan);

}  // namespace landrace
