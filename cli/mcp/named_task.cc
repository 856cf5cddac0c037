#include "cli/mcp/named_task.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>

namespace landrace {
namespace {

// Without what can differ between two readings of one file, or does not change what is right.
proto::Task EssenceOf(proto::Task task) {
  task.clear_name();
  task.clear_notes();
  task.clear_starts();
  task.clear_module();
  for (proto::KernelFile& reference : *task.mutable_references()) {
    reference.mutable_file()->set_name(std::filesystem::path(reference.file().name()).filename());
  }
  return task;
}

}  // namespace

bool HoldsARun(const Flag& folder) {
  std::error_code ignored;
  return folder &&
         std::filesystem::exists(std::filesystem::path(*folder) / "store/FORMAT", ignored);
}

absl::StatusOr<LoadedCampaign> LoadNamedTask(const Invocation& invocation) {
  if (!invocation.task) {
    return absl::InvalidArgumentError("give a task file, or the folder of a run that exists");
  }
  Invocation one = invocation;
  one.task_files = {*invocation.task};
  LR_ASSIGN_OR_RETURN(LoadedCampaign loaded, LoadCampaign(one));
  if (loaded.tasks.size() == 1) return loaded;
  return absl::InvalidArgumentError(
      fmt::format("{} has {} tasks; give a file with one", *invocation.task, loaded.tasks.size()));
}

absl::StatusOr<int> FindNamedTask(const Store& store, const Invocation& invocation) {
  const std::vector<TaskState>& tasks = store.state().tasks();
  std::vector<std::string> names;
  for (const TaskState& task : tasks) names.push_back(task.definition().folder());
  const auto named = std::find(names.begin(), names.end(), invocation.task.value_or(names.at(0)));
  if (named != names.end() && (invocation.task || tasks.size() == 1)) {
    if (invocation.set.empty()) return static_cast<int>(named - names.begin());
    return absl::InvalidArgumentError("a run's dims are fixed, so --set needs a task file");
  }
  std::error_code ignored;
  if (!invocation.task || !std::filesystem::is_regular_file(*invocation.task, ignored)) {
    return absl::InvalidArgumentError(fmt::format("name one of the tasks of {}: {}",
                                                  store.folder().string(), fmt::join(names, ", ")));
  }
  LR_ASSIGN_OR_RETURN(const LoadedCampaign loaded, LoadNamedTask(invocation));
  const proto::Task wanted = EssenceOf(loaded.tasks[0]);
  for (int index = 0; index < std::ssize(tasks); ++index) {
    const proto::Task stored = EssenceOf(tasks[index].definition().task());
    if (google::protobuf::util::MessageDifferencer::Equals(stored, wanted)) return index;
  }
  return absl::InvalidArgumentError(
      fmt::format("{}, with these dims, is none of the tasks of {} ({}); give another run",
                  *invocation.task, store.folder().string(), fmt::join(names, ", ")));
}

}  // namespace landrace
