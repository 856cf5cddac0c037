#include "cli/new_run.h"

#include <fmt/format.h>

#include <set>

#include "absl/time/clock.h"
#include "cli/words.h"

namespace landrace {
namespace {

// Making the folder claims it, so two runs that start together get one each.
absl::StatusOr<std::filesystem::path> ClaimFreshFolder(const std::string& task_name) {
  const std::string stem =
      fmt::format("runs/{}-{}", SafeFolderName(task_name),
                  absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone()));
  std::error_code error;
  std::filesystem::create_directory("runs", error);
  for (int copy = 1; !error; ++copy) {
    const std::string folder = copy == 1 ? stem : fmt::format("{}-{}", stem, copy);
    if (std::filesystem::create_directory(folder, error)) return folder;
  }
  return absl::InvalidArgumentError(
      fmt::format("cannot make a folder under runs/: {}; give --out", error.message()));
}

// The target that all of the tasks' own kernels are for, if there is just one.
proto::Target TargetOfOwnKernels(const std::vector<proto::Task>& tasks) {
  std::set<proto::Target> targets;
  for (const proto::Task& task : tasks) {
    for (const auto* files : {&task.references(), &task.starts()}) {
      for (const proto::KernelFile& file : *files) {
        targets.insert(file.file().name().ends_with(".cu") ? proto::TARGET_CUDA
                                                           : proto::TARGET_OPENCL);
      }
    }
  }
  return targets.size() == 1 ? *targets.begin() : proto::TARGET_UNSPECIFIED;
}

}  // namespace

absl::StatusOr<NewRun> OpenNewRun(const Flag& out, const proto::Settings& settings,
                                  const Staffing& staffing, const std::vector<proto::Task>& tasks) {
  if (out == "") return absl::InvalidArgumentError("--out takes a folder, not ''");
  if (out) LR_RETURN_IF_ERROR(Store::CheckVacant(*out));

  proto::Device required;
  required.set_target(settings.target() != proto::TARGET_UNSPECIFIED ? settings.target()
                                                                     : TargetOfOwnKernels(tasks));
  NewRun run;
  LR_ASSIGN_OR_RETURN(run.venue, Venue::Open(staffing, required, settings));
  std::filesystem::path folder = out.value_or("");
  if (!out) {
    LR_ASSIGN_OR_RETURN(folder, ClaimFreshFolder(tasks[0].name()));
  }
  LR_ASSIGN_OR_RETURN(run.store, Store::Create(folder, settings, tasks));
  Tell(fmt::format("run folder: {}", folder.string()));
  return run;
}

}  // namespace landrace
