// The station's work on winners and elites, each piece in a process of its own.
#include <fmt/format.h>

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

absl::Status Station::Sanitize(const Workload& workload, const proto::Request& request,
                               proto::Executable executable, proto::Result& result) {
  const bool crashed = result.verdict() == proto::VERDICT_CRASH;
  const int64_t bytes = SingleRunBytes(workload.task, executable.plan());
  const SanitizerJob job{.run = SingleRunOf(workload.task, std::move(executable), request.seed()),
                         .shared_memory = result.features().shared_bytes() > 0,
                         .crashed = crashed,
                         .side_by_side = 4 * bytes < device_.memory_bytes(),
                         .seconds = deadlines_.tool_seconds / (crashed ? 4 : 1)};
  LR_ASSIGN_OR_RETURN(const SanitizerVerdict verdict, sanitizer_.Check(job, stop_));
  ApplySanitizerVerdict(verdict, IsUsersOwn(workload.task, request.kernel()), result);
  return absl::OkStatus();
}

absl::Status Station::CheckOtherSizes(const Task& task, const proto::Request& request,
                                      proto::Result& result) {
  const proto::RunTimeDim& dim = *task.run_time;
  proto::Request check = request;
  check.set_purpose(proto::PURPOSE_COMPARE);
  std::vector<int64_t> passed;
  for (const proto::Task& other : dim.other_sizes()) {
    Workload resized{.key = "other size", .seed = request.seed()};
    LR_ASSIGN_OR_RETURN(resized.task, FromProto(other));
    resized.task.module = task.module;  // It decides how strictly a kernel is checked.
    const int64_t size = resized.task.dims[dim.name()];
    if (size < dim.low() || size > dim.high() || size == task.dims.at(dim.name())) continue;
    const std::string where = fmt::format("with {} = {}: ", dim.name(), size);
    LR_ASSIGN_OR_RETURN(const Compiled compiled, Compile(resized.task, request.kernel(), stop_));
    if (const absl::Status loaded = LoadRunner(resized, resized.seed, /*candidate_first=*/true);
        !loaded.ok()) {
      return {loaded.code(), where + std::string(loaded.message())};
    }
    LR_ASSIGN_OR_RETURN(
        const proto::Result there,
        compiled.failure ? *compiled.failure : ScreenAndMeasure(resized, compiled, check));
    if (there.verdict() != proto::VERDICT_CORRECT) {
      result = there;
      result.set_reason(where + there.reason());
      return absl::OkStatus();
    }
    passed.push_back(size);
  }
  if (!passed.empty())
    result.add_notes(fmt::format("also correct with {} = {}", dim.name(), fmt::join(passed, ", ")));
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
  turn_.Yield();
  LR_RETURN_IF_ERROR(LoadRunner(workload, request.seed(), /*candidate_first=*/true));
  LR_ASSIGN_OR_RETURN(proto::Result result, ScreenAndMeasure(workload, compiled, request));
  // A fault has no line number until memcheck has seen it.
  const bool faulted = result.verdict() == proto::VERDICT_CRASH && with_lines.valid();
  if (workload.task.run_time && result.verdict() == proto::VERDICT_CORRECT) {
    LR_RETURN_IF_ERROR(CheckOtherSizes(workload.task, request, result));
  }
  process_.End();
  if (result.verdict() != proto::VERDICT_CORRECT && !faulted) return result;
  result.set_sanitizer(obstacle);
  if (!with_lines.valid()) return result;
  LR_RETURN_IF_ERROR(Sanitize(workload, request, with_lines.get(), result));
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
