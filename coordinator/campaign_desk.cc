#include "coordinator/campaign_desk.h"

#include <fmt/format.h>

#include <algorithm>

#include "archive/fitness.h"
#include "coordinator/suitability.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

proto::TaskStatus::State StateOfTask(const TaskState& task, const Site* site) {
  if (task.finished()) {
    return task.finish().winner() != 0 ? proto::TaskStatus::STATE_DONE
                                       : proto::TaskStatus::STATE_FAILED;
  }
  if (site == nullptr) return proto::TaskStatus::STATE_QUEUED;
  return task.stopped() ? proto::TaskStatus::STATE_CONFIRMING : proto::TaskStatus::STATE_SEARCHING;
}

proto::TaskStatus StatusOfTask(const proto::Settings& settings, const TaskState& task,
                               const Site* site) {
  proto::TaskStatus status;
  status.set_name(task.definition().folder());
  status.set_state(StateOfTask(task, site));
  const proto::Device wanted = WantedDevice(settings, task);
  status.set_device(wanted.name().empty() && wanted.target() != proto::TARGET_UNSPECIFIED
                        ? std::string(TargetLabel(wanted.target()))
                        : wanted.name());
  status.set_evaluations(task.evaluations());
  status.set_search_seconds(site != nullptr ? site->search.search_seconds()
                                            : task.search_seconds());
  status.set_workers(site != nullptr ? static_cast<int>(site->crew.size()) : 0);
  status.set_baseline(task.binding().baseline());
  status.set_failure(task.finish().failure());
  if (const proto::Candidate* best = task.Best()) {
    const proto::Measurement& measured = task.finished() ? best->confirmation() : best->search();
    status.set_best_ms(measured.timing().ms());
    status.set_speedup(Fitness(measured));
  }
  return status;
}

}  // namespace

absl::StatusOr<std::string> ResolveCampaignName(const CampaignDesk& desk,
                                                const std::string& words) {
  const std::vector<std::string> names = desk.Names();
  if (words.empty() && names.size() == 1) return names[0];
  for (const std::string& name : names) {
    if (name == words || (!words.empty() && name.substr(0, name.find('-')) == words)) return name;
  }
  return absl::InvalidArgumentError(
      words.empty()
          ? fmt::format("the coordinator has {} campaigns; name one from `landrace status`",
                        names.size())
          : fmt::format("the coordinator has no campaign '{}'; `landrace status` lists them",
                        words));
}

proto::CampaignStatus StatusOfRun(const Store& store, const Campaign* live) {
  proto::CampaignStatus status;
  const auto& tasks = store.state().tasks();
  bool finished = true;
  for (int index = 0; index < std::ssize(tasks); ++index) {
    const bool open = live != nullptr && live->sites().contains(index);
    *status.add_tasks() = StatusOfTask(store.state().settings(), tasks[index],
                                       open ? &live->sites().at(index) : nullptr);
    finished &= tasks[index].finished();
  }
  if (live == nullptr) {
    status.set_state(finished ? proto::CampaignStatus::STATE_FINISHED
                              : proto::CampaignStatus::STATE_CANCELLED);
    return status;
  }
  status.set_name(live->name());
  status.set_workers(live->crew);
  if (absl::IsCancelled(live->status())) {
    status.set_state(proto::CampaignStatus::STATE_CANCELLED);
  } else if (!live->status().ok()) {
    status.set_state(proto::CampaignStatus::STATE_FAILED);
    status.set_failure(std::string(live->status().message()));
  } else if (live->over()) {
    status.set_state(proto::CampaignStatus::STATE_FINISHED);
  }
  return status;
}

}  // namespace landrace
