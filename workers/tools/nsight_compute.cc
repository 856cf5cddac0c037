#include "workers/tools/nsight_compute.h"

#include <fmt/format.h>

#include "workers/sandbox/host_paths.h"
#include "workers/tools/counters.h"

namespace landrace {
namespace {

std::vector<std::string> ProfilerCommand(const proto::Executable& executable) {
  std::string names;
  for (const std::string& symbol : LaunchedSymbols(executable)) {
    names += names.empty() ? "" : "|";
    for (const char c : symbol) names += c == '$' ? "[$]" : std::string(1, c);
  }
  std::vector<std::string> command = {FindCudaTool("ncu").value_or("ncu")};
  // By default it locks the card's clocks, and leaves them so if it is killed.
  command.insert(command.end(), {"--clock-control", "none"});
  command.insert(command.end(), {"--csv", "--print-units", "base", "--metrics", CounterMetrics()});
  command.insert(command.end(),
                 {"--kernel-name-base", "mangled", "--kernel-name", "regex:^(" + names + ")$"});
  return command;
}

// Empty unless the error would be the same for any kernel.
std::string LastingProfilerError(const std::string& error) {
  const auto has = [&](const char* words) { return error.find(words) != std::string::npos; };
  if (has("ERR_NVGPUCTRPERM")) {
    return "ncu is not permitted to read them (ERR_NVGPUCTRPERM); that takes root, or the driver "
           "option NVreg_RestrictProfilingToAdminUsers=0";
  }
  const bool lasting = has("initialize the profiler") || has("not supported on") ||
                       has("not compatible") || has("ERR_NVGPU");
  return lasting ? "ncu does not work on this host: " + error : "";
}

}  // namespace

std::string NsightCompute::Obstacle() const {
  if (!refusal_.empty() || FindCudaTool("ncu")) return refusal_;
  return "ncu is not installed, or not on PATH or under CUDA_HOME";
}

absl::StatusOr<proto::Counters> NsightCompute::Profile(const proto::SingleRun& run, double seconds,
                                                       const ShouldStop& stop) {
  if (const std::string obstacle = Obstacle(); !obstacle.empty()) {
    return absl::FailedPreconditionError(obstacle);
  }
  LR_ASSIGN_OR_RETURN(const auto tool, ToolRun::Start(ProfilerCommand(run.executable()), run,
                                                      /*keeps_privileges=*/true));
  LR_ASSIGN_OR_RETURN(const ToolOutcome outcome, tool->Finish(seconds, stop));
  if (outcome.timed_out) return absl::DeadlineExceededError("ncu failed: " + outcome.problem);
  auto counters = ReadCounters(outcome.report, run.executable().plan().launches_size());
  if (counters.ok() && outcome.problem.empty()) return counters;
  const std::string own(counters.status().message());
  refusal_ = LastingProfilerError(own + (outcome.log.empty() ? "" : "; " + outcome.log));
  if (!refusal_.empty()) return absl::FailedPreconditionError(refusal_);
  // When the runner fails, ncu says only that it did.
  return absl::FailedPreconditionError(
      fmt::format("ncu failed: {}{}{}", own, own.empty() || outcome.problem.empty() ? "" : "; ",
                  outcome.problem));
}

}  // namespace landrace
