#include <fmt/format.h>

#include <algorithm>

#include "cli/campaigns/hosting.h"
#include "cli/campaigns/slurm_jobs.h"
#include "cli/commands.h"
#include "cli/flags/settings.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "coordinator/resuming.h"
#include "emitters/calls/llm_link.h"

namespace landrace {
namespace {

absl::StatusOr<proto::Device> DeviceToResumeOn(const RunState& state,
                                               const proto::Settings& settings) {
  proto::Device used = RequiredDevice(state);
  if (used.name().empty()) used.set_target(settings.target());
  if (settings.target() == proto::TARGET_UNSPECIFIED || settings.target() == used.target()) {
    return used;
  }
  return absl::InvalidArgumentError(
      fmt::format("this run's kernels are for {}; `landrace run --from` starts a new run for {}",
                  TargetWord(used.target()), TargetWord(settings.target())));
}

absl::StatusOr<bool> HasMoreToDo(const RunState& state, const proto::Settings& settings) {
  LR_ASSIGN_OR_RETURN(const std::vector<int> reopened, TasksToReopen(state, settings));
  return !reopened.empty() || !std::all_of(state.tasks().begin(), state.tasks().end(),
                                           [](const TaskState& task) { return task.finished(); });
}

}  // namespace

Exit ResumeCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_ASSIGN_OR_RETURN(const Hosting hosting, ReadHosting(invocation));
  LR_ASSIGN_OR_RETURN(const auto store, OpenToResume(invocation, hosting));
  const RunState& state = store->state();
  LR_ASSIGN_OR_RETURN(auto settings, SettingsForResume(invocation.search, state.settings()));
  LR_RETURN_IF_ERROR(ApplySlurmFlags(invocation.campaign, settings));
  LR_ASSIGN_OR_RETURN(const proto::Device required, DeviceToResumeOn(state, settings));

  // The venue comes first, so that a run stays finished if nothing here can continue it.
  LR_ASSIGN_OR_RETURN(const bool more, HasMoreToDo(state, settings));
  if (more) LR_RETURN_IF_ERROR(CheckModels(settings.llm()));
  std::unique_ptr<Venue> venue;
  if (more && !invocation.campaign.detach) {
    LR_ASSIGN_OR_RETURN(venue, Venue::Open(hosting.staffing, required, settings));
  }
  LR_RETURN_IF_ERROR(PrepareToResume(*store, settings));
  if (venue != nullptr) return HostRun(*venue, invocation, *store);
  if (more) return DetachRun(invocation, *store);
  if (hosting.slurm) CancelSlurmRole(store->folder(), SlurmRole::kWorkers).IgnoreError();
  HandOverLessons(*store);
  Tell("the run is finished, and these settings give it nothing more to do");
  return ReportOutcome(*store, invocation.report);
}

}  // namespace landrace
