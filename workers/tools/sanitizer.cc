#include "workers/tools/sanitizer.h"

#include <fmt/format.h>

#include <map>

#include "workers/sandbox/host_paths.h"
#include "workers/tools/sanitizer_report.h"

namespace landrace {
namespace {

constexpr const char* kSanitizerName = "compute-sanitizer";

using StartedTool = absl::StatusOr<std::unique_ptr<ToolRun>>;

StartedTool StartSanitizer(const std::string& tool, const proto::SingleRun& run) {
  std::vector<std::string> command = {FindCudaTool(kSanitizerName).value_or(kSanitizerName)};
  command.insert(command.end(),
                 {"--tool", tool, "--show-backtrace", "device", "--report-api-errors", "no"});
  // racecheck reports each place once, and its warnings must not crowd out an error.
  command.insert(command.end(), {"--print-limit", tool == "racecheck" ? "0" : "1"});
  // Else a read just past one tensor may land in the next.
  if (tool == "memcheck") command.insert(command.end(), {"--padding", "32768"});
  for (const std::string& symbol : LaunchedSymbols(run.executable())) {
    command.insert(command.end(), {"--kernel-name", "kne=" + symbol});
  }
  return ToolRun::Start(std::move(command), run, /*keeps_privileges=*/false);
}

// When every thread faults, the tool goes on counting them for long after its first report.
bool HasWholeFinding(const std::string& report) {
  const size_t last_blank_line = report.rfind("= \n");
  return last_blank_line != std::string::npos &&
         !ReadSanitizerReport(report.substr(0, last_blank_line)).finding.empty();
}

struct ToolVerdict {
  std::string finding;
  std::string problem;  // With neither, it passed.
  bool timed_out = false;
  std::string warning;
};

absl::StatusOr<ToolVerdict> AwaitSanitizer(StartedTool started, double seconds,
                                           const ShouldStop& stop) {
  if (!started.ok()) return ToolVerdict{.problem = std::string(started.status().message())};
  LR_ASSIGN_OR_RETURN(const ToolOutcome outcome,
                      (*started)->Finish(seconds, stop, HasWholeFinding));
  const SanitizerReport report = ReadSanitizerReport(outcome.report);
  if (!report.finding.empty()) return ToolVerdict{.finding = report.finding};
  ToolVerdict verdict{.problem = report.failure.empty() ? outcome.problem : report.failure,
                      .timed_out = outcome.timed_out,
                      .warning = report.warning};
  if (verdict.problem.empty() && !report.clean) verdict.problem = "its report has no summary";
  return verdict;
}

std::string SanitizerSummary(const std::vector<std::string>& tools,
                             const std::map<std::string, ToolVerdict>& verdicts) {
  std::map<std::string, std::vector<std::string>> by_problem;
  for (const std::string& tool : tools) by_problem[verdicts.at(tool).problem].push_back(tool);
  std::vector<std::string> parts;
  for (const auto& [problem, names] : by_problem) {
    parts.push_back(problem.empty()
                        ? fmt::format("passed {}", fmt::join(names, ", "))
                        : fmt::format("no verdict from {}: {}", fmt::join(names, ", "), problem));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace

void ApplySanitizerVerdict(SanitizerVerdict verdict, bool users_own, proto::Result& result) {
  if (!verdict.warning.empty()) {
    const std::string text = fmt::format(
        "compute-sanitizer's racecheck: {}. A warp's lanes need not run in step; add __syncwarp()",
        verdict.warning);
    if (users_own) {
      result.add_notes(text);
    } else {
      verdict = {.finding = text, .summary = "failed racecheck"};
    }
  }
  result.set_sanitizer(verdict.summary);
  if (verdict.finding.empty()) return;
  if (result.verdict() == proto::VERDICT_CRASH) {
    result.set_reason(result.reason() + "; " + verdict.finding);
    return;
  }
  result.set_verdict(proto::VERDICT_WRONG);
  result.set_reason(verdict.finding);
  result.clear_timing();
  result.clear_comparison();
  result.clear_profile();
  result.clear_all_families();
}

std::string Sanitizer::Obstacle() const {
  if (!refusal_.empty() || FindCudaTool(kSanitizerName)) return refusal_;
  return "not run: compute-sanitizer is not installed, or not on PATH or under CUDA_HOME";
}

absl::StatusOr<SanitizerVerdict> Sanitizer::Check(const SanitizerJob& job, const ShouldStop& stop) {
  if (std::string obstacle = Obstacle(); !obstacle.empty()) {
    return SanitizerVerdict{.summary = std::move(obstacle)};
  }
  std::vector<std::string> tools = {"memcheck"};
  if (!job.crashed) tools.emplace_back("synccheck");
  if (!job.crashed && job.shared_memory) tools.emplace_back("racecheck");
  std::map<std::string, ToolVerdict> verdicts;
  std::vector<std::string> pending = tools;
  // Tools that fail side by side get another try alone: a device may allow only one process.
  for (const bool together : {true, false}) {
    if (together && !job.side_by_side) continue;
    std::map<std::string, StartedTool> started;
    for (const std::string& tool : pending) {
      if (together) started[tool] = StartSanitizer(tool, job.run);
    }
    for (const std::string& tool : std::exchange(pending, {})) {
      ToolVerdict& verdict = verdicts[tool];
      LR_ASSIGN_OR_RETURN(
          verdict,
          AwaitSanitizer(together ? std::move(started[tool]) : StartSanitizer(tool, job.run),
                         tool == "racecheck" ? job.seconds / 2 : job.seconds, stop));
      if (!verdict.finding.empty()) {
        return SanitizerVerdict{fmt::format("compute-sanitizer's {}: {}", tool, verdict.finding),
                                "failed " + tool};
      }
      if (verdict.problem.find("Device not supported") != std::string::npos) {
        refusal_ = "not run: compute-sanitizer does not support this device or host";
        return SanitizerVerdict{.summary = refusal_};
      }
      if (!verdict.problem.empty() && !verdict.timed_out) pending.push_back(tool);
    }
  }
  return SanitizerVerdict{.summary = SanitizerSummary(tools, verdicts),
                          .warning = verdicts[tools.back()].warning};
}

}  // namespace landrace
