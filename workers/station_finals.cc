// The station's work on winners and elites, each piece in a process of its own.
#include <future>

#include "task/task_proto.h"
#include "workers/station.h"

namespace landrace {

proto::SingleRun Station::SingleRunOf(const Task& task, proto::Executable executable,
                                      uint64_t seed) const {
  proto::SingleRun run;
  run.mutable_load()->set_target(device_.target());
  run.mutable_load()->set_seed(seed);
  *run.mutable_load()->mutable_task() = ToProto(task);
  *run.mutable_executable() = std::move(executable);
  *run.mutable_own_binaries() = {own_binaries_.begin(), own_binaries_.end()};
  return run;
}

absl::Status Station::Sanitize(const Task& task, const proto::SingleRun& run,
                               proto::Result& result) {
  const SanitizerJob job{
      .run = run,
      .shared_memory = result.features().shared_bytes() > 0,
      .side_by_side = 4 * SingleRunBytes(task, run.executable().plan()) < device_.memory_bytes(),
      .seconds = deadlines_.tool_seconds};
  LR_ASSIGN_OR_RETURN(const SanitizerVerdict verdict, sanitizer_.Check(job, stop_));
  result.set_sanitizer(verdict.summary);
  if (verdict.finding.empty()) return absl::OkStatus();
  result.set_verdict(proto::VERDICT_WRONG);
  result.set_reason(verdict.finding);
  result.clear_timing();
  result.clear_comparison();
  result.clear_profile();
  result.clear_all_families();
  return absl::OkStatus();
}

absl::StatusOr<proto::Result> Station::Confirm(const Workload& workload, const Compiled& compiled,
                                               const proto::Request& request) {
  const bool cuda = device_.target() == proto::TARGET_CUDA;
  const std::string obstacle = !cuda                    ? ""
                               : request.no_sanitizer() ? "not run: it was turned off"
                                                        : sanitizer_.Obstacle();
  std::future<proto::Executable> with_lines;
  if (cuda && obstacle.empty()) {
    with_lines = std::async(std::launch::async, [&] {
      return compilers_->WithLineNumbers(compiled.executable, stop_);
    });
  }
  // The old process goes first: it holds device memory, and whatever other candidates left running.
  process_.End();
  LR_RETURN_IF_ERROR(LoadRunner(workload, request.seed(), /*candidate_first=*/true));
  LR_ASSIGN_OR_RETURN(proto::Result result, ScreenAndMeasure(workload, compiled, request));
  process_.End();
  // A fault has no line number until memcheck has seen it.
  const bool faulted = result.verdict() == proto::VERDICT_CRASH && with_lines.valid();
  if (result.verdict() != proto::VERDICT_CORRECT && !faulted) return result;
  result.set_sanitizer(obstacle);
  if (!with_lines.valid()) return result;
  const std::string fault = result.reason();
  LR_RETURN_IF_ERROR(Sanitize(
      workload.task, SingleRunOf(workload.task, with_lines.get(), request.seed()), result));
  if (faulted && result.verdict() == proto::VERDICT_WRONG) {
    result.set_verdict(proto::VERDICT_CRASH);
    result.set_reason(fault + "; " + result.reason());
  }
  return result;
}

absl::StatusOr<proto::Counters> Station::ReadCountersOf(const Workload& workload,
                                                        const Compiled& compiled) {
  if (device_.target() != proto::TARGET_CUDA) {
    return absl::FailedPreconditionError("they are read on CUDA only");
  }
  if (const std::string obstacle = profiler_.Obstacle(); !obstacle.empty()) {
    return absl::FailedPreconditionError(obstacle);
  }
  if (unprofiled_.contains(workload.key)) return unprofiled_.at(workload.key);
  // ncu keeps a copy of the tensors, and the idle runner has the oracle's beside its own.
  if (8 * SingleRunBytes(workload.task, compiled.executable.plan()) > device_.memory_bytes()) {
    process_.End();
  }
  const proto::SingleRun run = SingleRunOf(workload.task, compiled.executable, workload.seed);
  auto counters = profiler_.Profile(run, deadlines_.tool_seconds, stop_);
  // The device may allow only one process.
  if (absl::IsFailedPrecondition(counters.status()) && profiler_.Obstacle().empty() &&
      process_.Alive()) {
    process_.End();
    counters = profiler_.Profile(run, deadlines_.tool_seconds, stop_);
  }
  if (!counters.ok()) unprofiled_[workload.key] = counters.status();
  return counters;
}

absl::StatusOr<proto::Result> Station::Profile(const Workload& workload, const Compiled& compiled) {
  const absl::StatusOr<proto::Counters> counters = ReadCountersOf(workload, compiled);
  if (absl::IsCancelled(counters.status())) return counters.status();
  proto::Result result;
  result.set_verdict(proto::VERDICT_CORRECT);
  if (counters.ok()) {
    *result.mutable_profile()->mutable_counters() = *counters;
  } else {
    result.add_notes("no hardware counters: " + std::string(counters.status().message()));
  }
  return result;
}

}  // namespace landrace
