#include "coordinator/resuming.h"

#include <algorithm>

#include "coordinator/best_file.h"
#include "coordinator/policy.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// Whether others would propose now than those that had nothing more, which may be an errand's.
bool HasFreshEmitters(const proto::Settings& before, const proto::Settings& now,
                      const TaskState& task) {
  const auto among = [](const auto& names, const std::string& name) {
    return std::find(names.begin(), names.end(), name) != names.end();
  };
  // A cap may have been raised, or a server be back.
  if (!now.llm().models().empty()) return true;
  for (const std::string& name : now.emitters()) {
    if (!among(before.emitters(), name)) return true;
  }
  for (const proto::Candidate& candidate : task.candidates()) {
    if (candidate.emitter() == "agent") return true;
  }
  return false;
}

absl::StatusOr<bool> HasMoreToDo(const proto::Settings& before, const proto::Settings& now,
                                 const TaskState& searched) {
  switch (searched.stop_reason()) {
    case proto::STOP_REASON_FAILED:
      return true;
    case proto::STOP_REASON_SPACE_USED_UP:
      return HasFreshEmitters(before, now, searched) && !EvalsAreSpent(now, searched) &&
             !BudgetIsSpent(now, searched.search_seconds());
    case proto::STOP_REASON_ROOFLINE: {
      LR_ASSIGN_OR_RETURN(const Task task, FromProto(searched.definition().task()));
      return ShouldReopen(now, searched, TrafficLimitMs(task, searched.binding().device()));
    }
    default:
      return ShouldReopen(now, searched, /*limit_ms=*/0);
  }
}

}  // namespace

absl::StatusOr<std::vector<int>> TasksToReopen(const RunState& state,
                                               const proto::Settings& settings) {
  std::vector<int> indices;
  for (int index = 0; index < std::ssize(state.tasks()); ++index) {
    LR_ASSIGN_OR_RETURN(const bool more,
                        HasMoreToDo(state.settings(), settings, state.tasks()[index]));
    if (more) indices.push_back(index);
  }
  return indices;
}

absl::Status PrepareToResume(Store& store, const proto::Settings& settings) {
  LR_ASSIGN_OR_RETURN(const std::vector<int> indices, TasksToReopen(store.state(), settings));
  proto::Event event;
  if (settings.SerializeAsString() != store.state().settings().SerializeAsString()) {
    *event.mutable_settings() = settings;
    LR_RETURN_IF_ERROR(store.Append(event));
  }
  for (const int index : indices) {
    event.set_task(index);
    event.mutable_reopen();
    LR_RETURN_IF_ERROR(store.Append(event));
  }
  // A crash may have come between an event and its file.
  for (const TaskState& task : store.state().tasks()) LR_RETURN_IF_ERROR(KeepBestFile(store, task));
  return store.Commit();
}

proto::Device RequiredDevice(const RunState& state) {
  for (const TaskState& task : state.tasks()) {
    if (task.bound()) return task.binding().device();
  }
  proto::Device device;
  device.set_target(state.settings().target());
  return device;
}

}  // namespace landrace
