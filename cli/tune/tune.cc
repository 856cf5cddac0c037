#include "cli/tune/tune.h"

#include <fmt/format.h>

#include <utility>

#include "cli/campaigns/new_run.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/invocation.h"
#include "cli/flags/settings.h"
#include "cli/flags/staffing.h"
#include "cli/reports/json.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/tune/reports.h"
#include "emitters/tuning/param_space.h"
#include "task/files/task_file.h"
#include "task/kernels/kernel_file.h"
#include "task/task_proto.h"
#include "task/user_kernels.h"
#include "workers/local.h"

namespace landrace {
namespace tuning {
namespace {

constexpr const char* kDefaultReplayEvals = "100";

absl::Status RefuseDeviceFlags(const Invocation& in) {
  if (!in.task_file.empty()) {
    return absl::InvalidArgumentError("give either TASK and KERNEL, or --replay CACHE; not both");
  }
  const SearchFlags& flags = in.search;
  const std::vector<std::pair<std::string, bool>> given = {
      {"--out", in.out.has_value()},
      {"--set", !in.set.empty()},
      {"--budget", flags.budget.has_value()},
      {"--target", flags.target.has_value()},
      {"--knowledge", flags.knowledge.value_or("none") != "none"},
      {"--listen", flags.listen.has_value()},
      {"--local-workers", flags.local_workers.has_value()},
      {flags.early_stop == true ? "--early-stop" : "--no-early-stop", flags.early_stop.has_value()},
      {flags.sanitizer == true ? "--sanitizer" : "--no-sanitizer", flags.sanitizer.has_value()},
      {flags.counters == true ? "--counters" : "--no-counters", flags.counters.has_value()}};
  for (const auto& [name, is_given] : given) {
    if (!is_given) continue;
    return absl::InvalidArgumentError(fmt::format(
        "{} does not go with --replay, which runs no kernel and takes --evals and --seed", name));
  }
  return absl::OkStatus();
}

Exit TuneRecordedSpace(const Invocation& in) {
  ExitOnInterrupt(in.report.json ? ErrorJson("interrupted", kExitInterrupted) : "");
  LR_RETURN_IF_ERROR(RefuseDeviceFlags(in));
  LR_ASSIGN_OR_RETURN(
      const int64_t evals,
      ReadInteger("--evals", in.search.evals.value_or(kDefaultReplayEvals), 1, 1000000000));
  LR_ASSIGN_OR_RETURN(const uint64_t seed, ReadSeed(in.search.seed));
  LR_ASSIGN_OR_RETURN(const RecordedSpace recorded, LoadCache(in.replay.value_or("")));
  const Replay replay = ReplaySearch(recorded, evals, seed);
  Print(ReplayReport(recorded, replay, in.report));
  if (replay.best) return kExitDone;
  Tell("landrace: every configuration that was tried had failed");
  return kExitFailed;
}

// The defaults, or else a change of one of them, or else any legal point.
std::optional<Point> FirstLegalPoint(const Space& space, SpaceScan& scan) {
  Point point(space.parameters.size());
  for (size_t i = 0; i < point.size(); ++i) {
    for (; point[i] < std::ssize(space.parameters[i].values); ++point[i]) {
      if (space.allows(point)) return point;
      if (EffortOf(space) > SpaceScan::kMostWastedEffort) break;
    }
    point[i] = 0;
  }
  while (!scan.lap_over() && !Interrupted()) {
    if (const Point* legal = scan.Step()) return *legal;
  }
  return std::nullopt;
}

// The kernel with defaults that are legal here, so that no evaluation goes to an illegal point.
absl::StatusOr<proto::Kernel> StartingKernel(proto::Kernel kernel, const Task& task) {
  LR_ASSIGN_OR_RETURN(const proto::Device device, FindDevice(kernel.target()));
  LR_ASSIGN_OR_RETURN(const KernelParams declared, ReadKernelParams(kernel, task, device));
  if (declared.params.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("{} has no params to tune; list some in its header, as in "
                    "`params: {{BLOCK: [256, 128, 512]}}`, or time it with `landrace check`",
                    kernel.file_name()));
  }
  const Space space = SpaceOf(declared);
  Rng rng(1);
  SpaceScan scan(space, rng);
  const std::optional<Point> start = FirstLegalPoint(space, scan);
  if (start == Point(declared.params.size())) return kernel;
  if (Interrupted()) return absl::CancelledError("interrupted");
  const std::string fault(ResolveKernel(kernel, task, device).status().message());
  if (!start) {
    return absl::InvalidArgumentError(fmt::format(
        "{}: found no values of the params that meet `require` and fit {}{}. At the defaults: {}",
        kernel.file_name(), device.name(),
        scan.met_all() ? ""
                       : ", and there are too many combinations to try all; list legal values "
                         "first, or list fewer",
        fault));
  }
  Tell(fmt::format("{}; the baseline is {} instead", fault, ParamsText(declared, *start)));
  SetParams(declared, *start, kernel);
  LR_ASSIGN_OR_RETURN(*kernel.mutable_source(), SourceWithDefaults(kernel));
  kernel.clear_params();
  return kernel;
}

absl::StatusOr<proto::Settings> SettingsForTuning(const SearchFlags& flags,
                                                  const proto::Kernel& kernel) {
  LR_ASSIGN_OR_RETURN(proto::Settings settings, SettingsForRun(flags));
  LR_RETURN_IF_ERROR(CheckKernelTarget(kernel, settings.target(), "--target is"));
  settings.set_target(kernel.target());
  settings.clear_emitters();
  settings.add_emitters("recall");  // With one kernel, it recalls only values of its params.
  settings.add_emitters("tune");
  settings.set_one_kernel(true);
  return settings;
}

Exit TuneKernelFile(const Invocation& in) {
  WindUpOnInterrupt();
  if (in.task_file.empty() || in.kernel_file.empty()) {
    return absl::InvalidArgumentError(
        "tune takes TASK and KERNEL, or --replay CACHE (see `landrace tune --help`)");
  }
  LR_ASSIGN_OR_RETURN(const Staffing staffing, ReadStaffing(in));
  LR_ASSIGN_OR_RETURN(const DimOverrides overrides, ReadDimOverrides(in.set));
  LR_ASSIGN_OR_RETURN(Task task, LoadTask(in.task_file, overrides));
  LR_ASSIGN_OR_RETURN(proto::Kernel kernel, LoadKernel(in.kernel_file));
  LR_ASSIGN_OR_RETURN(const proto::Settings settings, SettingsForTuning(in.search, kernel));
  // With remote workers only, the device is not known yet.
  if (staffing.local_workers > 0) {
    LR_ASSIGN_OR_RETURN(kernel, StartingKernel(kernel, task));
  }
  task.starts = {AsKernelFile(kernel)};
  LR_ASSIGN_OR_RETURN(const NewRun run, OpenNewRun(in.out, settings, staffing, {ToProto(task)}));
  return run.venue->Hold(*run.store, in.report, PrintTuningReport);
}

}  // namespace
}  // namespace tuning

Exit TuneCommand(const Invocation& invocation) {
  return invocation.replay ? tuning::TuneRecordedSpace(invocation)
                           : tuning::TuneKernelFile(invocation);
}

}  // namespace landrace
