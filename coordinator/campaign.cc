#include "coordinator/campaign.h"

#include <utility>

#include "coordinator/knowledge_link.h"
#include "coordinator/policy.h"
#include "coordinator/task_search.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

constexpr Seconds kIdlePatience(0.05);
constexpr Seconds kBusyPatience(0.001);
constexpr Seconds kDismissalPatience(1.5);

absl::Status SearchTask(const Campaign& campaign, int index, TaskSearch& search) {
  const TaskState& state = search.state();
  const proto::Candidate* on_file = state.Best();
  while (!state.finished()) {
    const Mail mail = campaign.dispatcher.Collect(search.busy() ? kBusyPatience : kIdlePatience);
    LR_RETURN_IF_ERROR(search.Record(mail));
    // One sync makes all of these answers durable, and only then do their workers hear back.
    if (!mail.answers.empty()) LR_RETURN_IF_ERROR(campaign.store.Commit());
    campaign.dispatcher.Acknowledge();

    if (!campaign.interrupted) LR_RETURN_IF_ERROR(search.Advance(mail));
    if (std::exchange(on_file, state.Best()) != state.Best()) {
      LR_RETURN_IF_ERROR(KeepBestFile(campaign.store, state));
    }
    if (campaign.interrupted && !state.finished()) {
      LR_RETURN_IF_ERROR(search.Pause());
      return absl::CancelledError("interrupted");
    }

    LR_RETURN_IF_ERROR(campaign.local_workers.Tend(state.evaluations()));
    if (campaign.knowledge != nullptr) campaign.knowledge->Tend(index);
    campaign.watch({index, search.search_seconds(), mail.serving});
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RunCampaign(const Campaign& campaign) {
  const std::vector<TaskState>& tasks = campaign.store.state().tasks();
  for (int index = 0; index < static_cast<int>(tasks.size()); ++index) {
    if (tasks[index].finished()) continue;
    LR_ASSIGN_OR_RETURN(Task task, FromProto(tasks[index].definition().task()));
    if (campaign.knowledge != nullptr) campaign.knowledge->BeginTask();
    TaskSearch search(campaign.store, campaign.dispatcher, index, std::move(task),
                      campaign.knowledge);
    absl::Status status = SearchTask(campaign, index, search);
    status.Update(campaign.store.Commit());
    if (campaign.knowledge != nullptr) campaign.knowledge->Post(index);
    LR_RETURN_IF_ERROR(status);
  }
  campaign.dispatcher.Dismiss(kDismissalPatience);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int>> TasksToReopen(const RunState& state,
                                               const proto::Settings& settings) {
  std::vector<int> indices;
  for (int index = 0; index < static_cast<int>(state.tasks().size()); ++index) {
    const TaskState& searched = state.tasks()[index];
    LR_ASSIGN_OR_RETURN(const Task task, FromProto(searched.definition().task()));
    if (searched.stop_reason() == proto::STOP_REASON_FAILED ||
        ShouldReopen(settings, searched, LimitMs(task, searched.binding().device()))) {
      indices.push_back(index);
    }
  }
  return indices;
}

absl::Status PrepareToResume(Store& store, const proto::Settings& settings) {
  proto::Event event;
  if (settings.SerializeAsString() != store.state().settings().SerializeAsString()) {
    *event.mutable_settings() = settings;
    LR_RETURN_IF_ERROR(store.Append(event));
  }
  LR_ASSIGN_OR_RETURN(const std::vector<int> indices, TasksToReopen(store.state(), settings));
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
