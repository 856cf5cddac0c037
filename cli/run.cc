#include "cli/campaigns/hosting.h"
#include "cli/campaigns/new_run.h"
#include "cli/campaigns/origin.h"
#include "cli/commands.h"
#include "cli/shell/signals.h"
#include "emitters/calls/llm_link.h"

namespace landrace {
namespace {

absl::StatusOr<RunPlan> PlanRun(const Invocation& invocation) {
  if (invocation.campaign.from) return PlanRunFrom(*invocation.campaign.from, invocation);
  LR_ASSIGN_OR_RETURN(LoadedCampaign campaign, LoadCampaign(invocation));
  return RunPlan{std::move(campaign)};
}

}  // namespace

Exit RunCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  LR_RETURN_IF_ERROR(CheckOutFolder(invocation.out, invocation.campaign.from));
  LR_ASSIGN_OR_RETURN(const Hosting hosting, ReadHosting(invocation));
  LR_ASSIGN_OR_RETURN(RunPlan plan, PlanRun(invocation));
  proto::Settings& settings = plan.campaign.settings;
  const std::vector<proto::Task>& tasks = plan.campaign.tasks;
  LR_RETURN_IF_ERROR(ApplySlurmFlags(invocation.campaign, settings));
  LR_RETURN_IF_ERROR(CheckModels(settings.llm()));

  NewRun run;
  if (!invocation.campaign.detach) {
    LR_ASSIGN_OR_RETURN(run.venue, OpenNewVenue(settings, hosting.staffing, tasks));
  }
  LR_ASSIGN_OR_RETURN(
      run.store, MakeRunFolder(invocation.out, settings, tasks, hosting.state_dir, plan.heritage));
  plan = {};
  // Nothing is measured yet, and the mended command will want the same folder.
  const auto discard = [&run] { DiscardNewRun(std::move(run.store)); };
  if (invocation.campaign.detach) return DetachRun(invocation, *run.store, discard);
  return HostRun(*run.venue, invocation, *run.store, discard);
}

}  // namespace landrace
