#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/signals.h"
#include "cli/venue.h"
#include "cli/words.h"
#include "coordinator/campaign.h"

namespace landrace {

Exit ResumeCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_ASSIGN_OR_RETURN(const Staffing staffing, ReadStaffing(invocation.search));
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToWrite(invocation.folder));
  const RunState& state = store->state();
  LR_ASSIGN_OR_RETURN(const auto settings, SettingsForResume(invocation.search, state.settings()));
  const proto::Device used = RequiredDevice(state);
  if (!used.name().empty() && settings.target() != proto::TARGET_UNSPECIFIED &&
      settings.target() != used.target()) {
    return absl::InvalidArgumentError(
        fmt::format("this run's kernels are for {}; start a new run for {}",
                    TargetWord(used.target()), TargetWord(settings.target())));
  }

  // The venue comes first, so that a run stays finished if nothing here can continue it.
  LR_ASSIGN_OR_RETURN(const std::vector<int> reopened, TasksToReopen(state, settings));
  std::unique_ptr<Venue> venue;
  if (!reopened.empty() || !std::all_of(state.tasks().begin(), state.tasks().end(),
                                        [](const TaskState& task) { return task.finished(); })) {
    proto::Device required = used;
    if (used.name().empty()) required.set_target(settings.target());
    LR_ASSIGN_OR_RETURN(venue, Venue::Open(staffing, required, settings));
  }
  LR_RETURN_IF_ERROR(PrepareToResume(*store, settings));
  if (venue != nullptr) return venue->Hold(*store, invocation.report);
  HandOverLessons(*store);
  Tell("the run is finished, and these settings give it nothing more to do");
  return ReportOutcome(*store, invocation.report);
}

}  // namespace landrace
