#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/new_run.h"
#include "cli/signals.h"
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

}  // namespace

Exit RunCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_ASSIGN_OR_RETURN(const proto::Settings settings, SettingsForRun(invocation.search));
  LR_ASSIGN_OR_RETURN(const Staffing staffing, ReadStaffing(invocation.search));
  LR_ASSIGN_OR_RETURN(const DimOverrides overrides, ReadDimOverrides(invocation.set));
  LR_ASSIGN_OR_RETURN(const auto tasks, LoadTasks(invocation.task_files, overrides));
  LR_ASSIGN_OR_RETURN(const NewRun run, OpenNewRun(invocation.out, settings, staffing, tasks));
  return run.venue->Hold(*run.store, invocation.report);
}

}  // namespace landrace
