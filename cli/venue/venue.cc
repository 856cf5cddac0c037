#include "cli/venue/venue.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "cli/access/listening.h"
#include "cli/dashboard/live_dashboard.h"
#include "cli/flags/staffing.h"
#include "cli/reports/progress.h"
#include "cli/reports/report.h"
#include "cli/reports/summary.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/venue/staff.h"
#include "coordinator/campaign_desk.h"
#include "coordinator/knowledge_link.h"
#include "coordinator/linked_campaign.h"
#include "coordinator/suitability.h"
#include "workers/local.h"

namespace landrace {
namespace {

constexpr std::chrono::milliseconds kLessonsPatience(5000);

absl::Status PrintRunReport(const Store& store, const ReportFlags& flags, ReportPrinter print) {
  return print != nullptr ? print(store, flags) : PrintReport(store, flags, /*elites=*/false);
}

// Clients can watch a run and cancel it, as they can a served campaign.
class OneRunDesk final : public CampaignDesk {
 public:
  absl::StatusOr<std::string> Submit(const proto::Submission& /*submission*/) override {
    return absl::FailedPreconditionError("this is a single run; submit to `landrace serve`");
  }
  std::vector<std::string> Names() const override {
    if (campaign == nullptr) return {};
    return {campaign->name()};
  }
  proto::CampaignStatus StatusOf(const std::string& /*name*/) const override {
    return StatusOfRun(campaign->store(), campaign);
  }
  std::filesystem::path FolderOf(const std::string& /*name*/) const override {
    return campaign->store().folder();
  }
  absl::Status Cancel(const std::string& /*name*/) override {
    if (!campaign->over()) campaign->Stop(absl::CancelledError("cancelled"));
    return absl::OkStatus();
  }

  Campaign* campaign = nullptr;
};

std::string NameOfRun(const Store& store) {
  std::error_code ignored;
  return SafeFolderName(std::filesystem::weakly_canonical(store.folder(), ignored).filename());
}

class RunVenue final : public Venue {
 public:
  RunVenue(Staffing staffing, DispatchRules rules)
      : staffing_(std::move(staffing)), coordinator_(std::move(rules)) {}

  ~RunVenue() override {
    Vacate();
    if (dashboard_ != nullptr) dashboard_->Linger();
  }

  absl::Status Prepare(const proto::Device& required, const proto::Settings& settings) {
    LR_ASSIGN_OR_RETURN(const Listening listening,
                        ReadListening(staffing_.listen, staffing_.service, staffing_.folder));
    if (staffing_.local_workers > 0) {
      LR_ASSIGN_OR_RETURN(local_, FindDevice(required.target()));
      if (!TakesOthers() && !required.name().empty() && required.name() != local_.name()) {
        return absl::FailedPreconditionError(
            fmt::format("this run's times are from {}, and cannot be compared with times from this "
                        "machine's {}; start a new run",
                        required.name(), local_.name()));
      }
      gpus_ = GpusForLocalWorkers(staffing_.local_workers, local_.target());
    }
    LR_ASSIGN_OR_RETURN(ServedKnowledge knowledge,
                        KnowledgeToServe(staffing_.listen.empty() ? "" : settings.knowledge()));
    LR_ASSIGN_OR_RETURN(server_,
                        Server::Start(listening, coordinator_, &desk_, std::move(knowledge)));
    LR_ASSIGN_OR_RETURN(dashboard_,
                        LiveDashboard::OpenBeside(*server_, staffing_.service,
                                                  /*on_by_default=*/false, staffing_.folder));
    return absl::OkStatus();
  }

  void Attend(std::function<absl::Status()> duty) override { duties_.push_back(std::move(duty)); }

  absl::Status Search(Store& store, const Errand* errand) override {
    ProgressDisplay display(store.state());
    const CampaignOptions options{
        .name = NameOfRun(store), .errand = errand, .watch = [&](const Progress& progress) {
          display.Update(progress);
        }};
    LR_ASSIGN_OR_RETURN(const auto linked, LinkedCampaign::Open(store, options, Tell));
    LR_RETURN_IF_ERROR(Staff(store));
    desk_.campaign = &linked->campaign();
    absl::Status status = coordinator_.Run(linked->campaign(), [&] { return Tend(); });
    if (errand == nullptr) {
      if (status.ok()) coordinator_.Dismiss();
      coordinator_.Close();  // Or a worker that is told to stop would first wait out its calls.
    }
    desk_.campaign = nullptr;
    linked->Finish(Interrupted() ? std::chrono::milliseconds(0) : kLessonsPatience);
    return status;
  }

  Exit Hold(Store& store, const ReportFlags& flags, ReportPrinter print) override {
    const absl::Status status = Search(store, nullptr);
    Vacate();
    if (status.ok()) return ReportOutcome(store, flags, print);
    const std::string cause(status.message());
    const std::string message =
        fmt::format("{}{}`landrace resume {}` continues", cause, cause.ends_with('\n') ? "" : "; ",
                    ShellWord(store.folder().string()));
    // A deadline is that of a folder whose answers the user has yet to write.
    if (!absl::IsCancelled(status) && !absl::IsDeadlineExceeded(status)) {
      return absl::IsInvalidArgument(status) ? absl::InvalidArgumentError(message)
                                             : absl::UnavailableError(message);
    }
    Tell(message);
    LR_RETURN_IF_ERROR(PrintRunReport(store, flags, print));
    return absl::IsCancelled(status) ? kExitInterrupted : kExitDone;
  }

 private:
  bool TakesOthers() const { return !staffing_.listen.empty() || staffing_.local_workers == 0; }

  absl::Status Staff(const Store& store) {
    if (workers_) return absl::OkStatus();
    if (TakesOthers()) {
      LR_RETURN_IF_ERROR(Announce(*server_, store.folder()));
      announced_in_ = store.folder();
    }
    if (dashboard_ != nullptr) {
      LR_RETURN_IF_ERROR(dashboard_->Show(store.folder(), {server_->local_address()}));
    }
    workers_.emplace(LocalWorkerLaunches(*server_, staffing_.local_workers, local_.target(), gpus_,
                                         store.state().settings().llm()));
    return workers_->Tend(0);
  }

  absl::Status Tend() {
    if (Interrupted()) return absl::CancelledError("interrupted");
    LR_RETURN_IF_ERROR(workers_->Tend(coordinator_.dispatcher().reports()));
    for (const auto& duty : duties_) LR_RETURN_IF_ERROR(duty());
    if (TakesOthers() || !desk_.campaign->sites().empty()) return absl::OkStatus();
    // No other worker can come.
    const RunState& state = desk_.campaign->store().state();
    std::string why;
    for (const int index : desk_.campaign->queued()) {
      if (Suits(state.settings(), state.tasks()[index], local_)) return absl::OkStatus();
      why = fmt::format("{}: {}; give --listen, and start a worker that suits it",
                        state.tasks()[index].definition().folder(),
                        WhyUnsuited(state.settings(), state.tasks()[index], local_));
    }
    return why.empty() ? absl::OkStatus() : absl::FailedPreconditionError(why);
  }

  void Vacate() {
    if (!announced_in_.empty()) WithdrawAddress(std::exchange(announced_in_, {}));
    coordinator_.Close();
    workers_.reset();
    server_.reset();
  }

  const Staffing staffing_;
  proto::Device local_;
  std::vector<std::string> gpus_;
  Coordinator coordinator_;
  OneRunDesk desk_;
  std::unique_ptr<Server> server_;
  std::unique_ptr<LiveDashboard> dashboard_;  // May be null.
  std::optional<LocalWorkers> workers_;
  std::filesystem::path announced_in_;
  std::vector<std::function<absl::Status()>> duties_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Venue>> Venue::Open(const Staffing& staffing,
                                                   const proto::Device& required,
                                                   const proto::Settings& settings) {
  LR_ASSIGN_OR_RETURN(DispatchRules rules, ReadDispatchRules());
  // With one worker and no other to come, there is none to hand its leases to.
  rules.vet_workers = !staffing.listen.empty() || staffing.local_workers != 1;
  auto venue = std::make_unique<RunVenue>(staffing, std::move(rules));
  LR_RETURN_IF_ERROR(venue->Prepare(required, settings));
  return venue;
}

Exit ReportOutcome(const Store& store, const ReportFlags& flags, ReportPrinter print) {
  LR_RETURN_IF_ERROR(PrintRunReport(store, flags, print));
  int status = store.state().settings().skipped().empty() ? kExitDone : kExitFailed;
  for (const TaskState& task : store.state().tasks()) {
    const bool disagrees = PyTorchDisagrees(store, task);
    if (task.finish().winner() != 0 && !disagrees) continue;
    Tell(fmt::format("landrace: {}: {}", task.definition().folder(),
                     disagrees ? "PyTorch disagrees with the winner" : task.finish().failure()));
    status = kExitFailed;
  }
  return status;
}

void HandOverLessons(const Store& store) {
  const auto link =
      KnowledgeLink::Open(store, [](const std::string& text) { Tell("warning: " + text); });
  if (link != nullptr) link->Finish(kLessonsPatience);
}

}  // namespace landrace
