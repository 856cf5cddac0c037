#include <fmt/format.h>

#include "absl/time/clock.h"
#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/signals.h"
#include "cli/venue.h"
#include "cli/words.h"
#include "task/task_file.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

absl::Status RefuseOtherKinds(const std::filesystem::path& file) {
  if (file.extension() != ".py" && file.extension() != ".pt2") return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format(
      "{}: PyTorch files are not available in this version; give a task file", file.string()));
}

// Among several tasks, an override goes to those that have its dim.
absl::StatusOr<std::vector<proto::Task>> LoadTasks(const std::vector<std::string>& files,
                                                   const DimOverrides& overrides) {
  std::vector<proto::Task> tasks;
  DimOverrides unused = overrides;
  for (const std::string& file : files) {
    LR_RETURN_IF_ERROR(RefuseOtherKinds(file));
    DimOverrides own = overrides;
    if (files.size() > 1 && !overrides.empty()) {
      LR_ASSIGN_OR_RETURN(const Task as_written, LoadTask(file));
      std::erase_if(own, [&](const auto& dim) { return !as_written.dims.contains(dim.first); });
    }
    std::erase_if(unused, [&](const auto& dim) { return own.contains(dim.first); });
    LR_ASSIGN_OR_RETURN(const Task task, LoadTask(file, own));
    tasks.push_back(ToProto(task));
  }
  if (unused.empty()) return tasks;
  return absl::InvalidArgumentError(
      fmt::format("--set: none of the tasks has a dim '{}'", unused.begin()->first));
}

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

}  // namespace

Exit RunCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_ASSIGN_OR_RETURN(const proto::Settings settings, SettingsForRun(invocation.search));
  LR_ASSIGN_OR_RETURN(const Staffing staffing, ReadStaffing(invocation.search));
  LR_ASSIGN_OR_RETURN(const DimOverrides overrides, ReadDimOverrides(invocation.set));
  LR_ASSIGN_OR_RETURN(const auto tasks, LoadTasks(invocation.task_files, overrides));
  if (invocation.out == "") return absl::InvalidArgumentError("--out takes a folder, not ''");
  if (invocation.out) LR_RETURN_IF_ERROR(Store::CheckVacant(*invocation.out));

  proto::Device required;
  required.set_target(settings.target());
  LR_ASSIGN_OR_RETURN(const auto venue, Venue::Open(staffing, required));
  std::filesystem::path folder = invocation.out.value_or("");
  if (!invocation.out) {
    LR_ASSIGN_OR_RETURN(folder, ClaimFreshFolder(tasks[0].name()));
  }
  LR_ASSIGN_OR_RETURN(const auto store, Store::Create(folder, settings, tasks));
  Tell(fmt::format("run folder: {}", folder.string()));
  return venue->Hold(*store, invocation.report);
}

}  // namespace landrace
