#include "cli/venue.h"

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "cli/progress.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "cli/words.h"
#include "coordinator/campaign.h"
#include "coordinator/knowledge_link.h"
#include "workers/local.h"

namespace landrace {
namespace {

constexpr Seconds kLeaseTimeout(6);
constexpr std::chrono::milliseconds kLessonsPatience(5000);

void TellWarning(const std::string& warning) { Tell("warning: " + warning); }

absl::Status PrintRunReport(const Store& store, const ReportFlags& flags, ReportPrinter print) {
  return print != nullptr ? print(store, flags) : PrintReport(store, flags, /*elites=*/false);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Venue>> Venue::Open(const Staffing& staffing, proto::Device required,
                                                   const proto::Settings& settings) {
  if (staffing.local_workers > 0) {
    LR_ASSIGN_OR_RETURN(const proto::Device local, FindDevice(required.target()));
    if (!required.name().empty() && required.name() != local.name()) {
      return absl::FailedPreconditionError(
          fmt::format("this run's times are from {}, and cannot be compared with times from this "
                      "machine's {}; start a new run",
                      required.name(), local.name()));
    }
    required = local;
  }
  auto venue = std::make_unique<Venue>(staffing, required);
  ServedKnowledge knowledge;
  if (!staffing.listen.empty() && !settings.knowledge().empty()) {
    knowledge.folder = settings.knowledge();
    LR_ASSIGN_OR_RETURN(knowledge.embedder, MakeEmbedder(std::nullopt, std::nullopt));
  }
  LR_ASSIGN_OR_RETURN(venue->server_,
                      Server::Start(staffing.listen, venue->dispatcher_, std::move(knowledge)));
  return venue;
}

Venue::Venue(Staffing staffing, const proto::Device& required)
    : staffing_(std::move(staffing)),
      target_(required.target()),
      dispatcher_(required, kLeaseTimeout) {}

absl::Status Venue::Search(Store& store) {
  if (!staffing_.listen.empty() || staffing_.local_workers == 0) {
    Tell(fmt::format("listening on {}", server_->address()));
  }
  LocalWorkers workers(
      {std::filesystem::read_symlink("/proc/self/exe"), "worker", "--connect", server_->address(),
       "--target", TargetWord(target_), "--parent", std::to_string(getpid())},
      staffing_.local_workers);
  const std::unique_ptr<KnowledgeLink> knowledge = KnowledgeLink::Open(store, TellWarning);
  ProgressDisplay display(store.state());
  absl::Status status =
      RunCampaign({store, dispatcher_, workers, Interrupted(),
                   [&](const Progress& progress) { display.Update(progress); }, knowledge.get()});
  dispatcher_.Close();  // Or a worker that is told to stop would first wait out its calls.
  if (knowledge != nullptr)
    knowledge->Finish(Interrupted() ? std::chrono::milliseconds(0) : kLessonsPatience);
  return status;
}

Exit Venue::Hold(Store& store, const ReportFlags& flags, ReportPrinter print) {
  const absl::Status status = Search(store);
  server_.reset();
  if (status.ok()) return ReportOutcome(store, flags, print);
  const std::string advice =
      fmt::format("`landrace resume {}` continues", ShellWord(store.folder().string()));
  if (!absl::IsCancelled(status)) {
    return absl::UnavailableError(fmt::format("{}; {}", std::string(status.message()), advice));
  }
  Tell("interrupted; " + advice);
  LR_RETURN_IF_ERROR(PrintRunReport(store, flags, print));
  return kExitInterrupted;
}

Exit ReportOutcome(const Store& store, const ReportFlags& flags, ReportPrinter print) {
  LR_RETURN_IF_ERROR(PrintRunReport(store, flags, print));
  int status = kExitDone;
  for (const TaskState& task : store.state().tasks()) {
    if (task.finish().winner() != 0) continue;
    Tell(fmt::format("landrace: {}: {}", task.definition().folder(), task.finish().failure()));
    status = kExitFailed;
  }
  return status;
}

void HandOverLessons(const Store& store) {
  if (const auto link = KnowledgeLink::Open(store, TellWarning)) link->Finish(kLessonsPatience);
}

}  // namespace landrace
