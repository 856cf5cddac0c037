// `submit`, `status` and `cancel`.
#include <fmt/format.h>

#include <thread>

#include "cli/access/remote.h"
#include "cli/campaigns/loader.h"
#include "cli/reports/json.h"
#include "cli/service/service_commands.h"
#include "cli/service/status_report.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/venue/venue.h"
#include "coordinator/campaign_desk.h"
#include "coordinator/campaign_service.h"
#include "coordinator/coordinator.h"

namespace landrace {
namespace {

absl::StatusOr<CampaignClient> ConnectAsTold(const Invocation& invocation) {
  const Route route = ReadRoute(invocation);
  if (!invocation.connect && !LeadsToFolder(route)) {
    return absl::InvalidArgumentError(
        "give --connect, with the address or the folder of `landrace serve`");
  }
  return ReachCampaigns(route);
}

absl::StatusOr<proto::Submission> ReadSubmission(const Invocation& invocation) {
  if (invocation.search.knowledge.value_or("none") != "none") {
    return absl::InvalidArgumentError(
        "a submitted campaign uses the coordinator's knowledge base, or with --knowledge none, "
        "none");
  }
  LR_ASSIGN_OR_RETURN(LoadedCampaign loaded, LoadCampaign(invocation));
  proto::Submission submission;
  submission.set_protocol(proto::PROTOCOL_CURRENT);
  const std::string stem = std::filesystem::path(invocation.task_files[0]).stem();
  submission.set_name(SafeFolderName(invocation.service.name.value_or(stem)));
  *submission.mutable_settings() = std::move(loaded.settings);
  if (!submission.settings().knowledge().empty())
    submission.mutable_settings()->set_knowledge("any");
  for (proto::Task& task : loaded.tasks) *submission.add_tasks() = std::move(task);
  return submission;
}

// It outlasts a restart of the coordinator.
absl::StatusOr<proto::CampaignStatus> AwaitEnd(const Invocation& invocation, CampaignClient& client,
                                               const std::string& name) {
  constexpr Seconds kPatience(600);
  constexpr Seconds kBetweenLines(10);
  Instant heard = std::chrono::steady_clock::now();
  for (Instant told; true; std::this_thread::sleep_for(std::chrono::milliseconds(250))) {
    const absl::StatusOr<proto::CoordinatorStatus> status = client.Status(name);
    const Instant now = std::chrono::steady_clock::now();
    if (absl::IsUnavailable(status.status()) && now - heard < kPatience) {
      client = ConnectAsTold(invocation).value_or(client);
      continue;
    }
    LR_RETURN_IF_ERROR(status.status());
    if (status->campaigns().empty()) return absl::InternalError("the campaign is gone");
    const proto::CampaignStatus& campaign = status->campaigns(0);
    if (campaign.state() != proto::CampaignStatus::STATE_RUNNING) return campaign;
    heard = now;
    if (now - told < kBetweenLines) continue;
    told = now;
    Tell(fmt::format("{}: {}", name, CampaignText(campaign)));
  }
}

// With no --connect, the operand may be a folder in place of a campaign's name.
bool OperandIsFolder(const Invocation& invocation) {
  return !invocation.connect && LeadsToFolder({invocation.service.campaign});
}

// From the folder's coordinator, or else from its store.
absl::StatusOr<proto::CoordinatorStatus> StatusOfFolder(const Invocation& invocation, bool cancel) {
  const std::filesystem::path folder = invocation.service.campaign;
  const auto client = ReachCampaigns({folder, invocation.service.token_file});
  const bool is_run = !Store::CheckVacant(folder).ok();
  absl::Status reached = client.status();
  if (reached.ok() && cancel) reached = client->Cancel("").status();
  auto status = reached.ok() ? client->Status("") : reached;
  if (!absl::IsUnavailable(status.status()) || !is_run) return status;

  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(folder));
  proto::CoordinatorStatus stored;
  proto::CampaignStatus& run = *stored.add_campaigns() = StatusOfRun(*store, nullptr);
  run.set_name(folder.string());
  if (run.state() != proto::CampaignStatus::STATE_FINISHED && !(cancel && reached.ok())) {
    // A run without --listen publishes no address, but holds its folder.
    const bool held = !cancel && IsFolderInUse(FolderLock::Take(folder).status());
    run.set_state(held ? proto::CampaignStatus::STATE_RUNNING
                       : proto::CampaignStatus::STATE_UNATTENDED);
  }
  return stored;
}

}  // namespace

Exit SubmitCommand(const Invocation& invocation) {
  ExitOnInterrupt(invocation.report.json ? ErrorJson("interrupted", kExitInterrupted) : "");
  LR_ASSIGN_OR_RETURN(CampaignClient client, ConnectAsTold(invocation));
  LR_ASSIGN_OR_RETURN(const proto::Submission submission, ReadSubmission(invocation));
  LR_ASSIGN_OR_RETURN(proto::CampaignStatus campaign, client.Submit(submission));
  if (invocation.service.wait) {
    Tell("submitted as " + campaign.name());
    LR_ASSIGN_OR_RETURN(campaign, AwaitEnd(invocation, client, campaign.name()));
    if (campaign.state() == proto::CampaignStatus::STATE_FINISHED) {
      LR_ASSIGN_OR_RETURN(const ReadableRun run, CopyCampaign(client, campaign.name()));
      return ReportOutcome(*run.store, invocation.report);
    }
  }
  PrintCampaign(campaign, invocation.report.json);
  const bool running = campaign.state() == proto::CampaignStatus::STATE_RUNNING;
  return running && submission.settings().skipped().empty() ? kExitDone : kExitFailed;
}

Exit StatusCommand(const Invocation& invocation) {
  const std::string& operand = invocation.service.campaign;
  std::vector<SlurmJob> jobs;
  proto::CoordinatorStatus status;
  if (OperandIsFolder(invocation)) {
    const absl::StatusOr<std::vector<SlurmJob>> live = LiveSlurmJobs(operand);
    if (!live.ok()) Tell("warning: " + std::string(live.status().message()));
    jobs = live.value_or(jobs);
    LR_ASSIGN_OR_RETURN(status, StatusOfFolder(invocation, /*cancel=*/false));
  } else {
    LR_ASSIGN_OR_RETURN(const CampaignClient client, ConnectAsTold(invocation));
    LR_ASSIGN_OR_RETURN(status, client.Status(operand));
  }
  PrintStatus(status, jobs, /*tasks=*/status.campaigns_size() == 1, invocation.report.json);
  return kExitDone;
}

Exit CancelCommand(const Invocation& invocation) {
  const std::string& operand = invocation.service.campaign;
  proto::CampaignStatus campaign;
  if (OperandIsFolder(invocation) && !Store::CheckVacant(operand).ok()) {
    // First, or Slurm would start the coordinator again.
    LR_ASSIGN_OR_RETURN(const int jobs, CancelSlurmJobs(operand));
    LR_ASSIGN_OR_RETURN(const auto status, StatusOfFolder(invocation, /*cancel=*/true));
    if (!status.campaigns().empty()) campaign = status.campaigns(0);
    if (campaign.state() == proto::CampaignStatus::STATE_UNATTENDED) {
      if (jobs == 0) {
        return absl::FailedPreconditionError(
            fmt::format("no coordinator listens for {}; interrupt its `landrace run`, or give "
                        "`serve`'s --connect",
                        operand));
      }
      campaign.set_state(proto::CampaignStatus::STATE_CANCELLED);
    }
  } else {
    LR_ASSIGN_OR_RETURN(const CampaignClient client, ConnectAsTold(invocation));
    LR_ASSIGN_OR_RETURN(campaign, client.Cancel(operand));
  }
  PrintCampaign(campaign, invocation.report.json);
  return kExitDone;
}

}  // namespace landrace
