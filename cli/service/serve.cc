#include <fmt/format.h>

#include "cli/access/listening.h"
#include "cli/dashboard/live_dashboard.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/settings.h"
#include "cli/reports/json.h"
#include "cli/service/service_commands.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/venue/staff.h"
#include "coordinator/depot.h"
#include "emitters/calls/llm_link.h"
#include "workers/local.h"

namespace landrace {
namespace {

absl::StatusOr<std::unique_ptr<FolderLock>> ClaimServedFolder(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(Store::CheckVacant(folder));
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error) return FolderLock::Take(folder);
  return absl::InvalidArgumentError(
      fmt::format("cannot make the folder '{}': {}", folder.string(), error.message()));
}

absl::StatusOr<proto::Settings> ReadOffer(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(proto::Settings offer, SettingsForRun(invocation.search));
  LR_RETURN_IF_ERROR(CheckModels(offer.llm()));
  // These are a campaign's to ask for, unless the server's flags forbid them.
  if (offer.has_llm()) {
    offer.mutable_llm()->set_no_evolution(invocation.search.llm.evolution == false);
    offer.mutable_llm()->set_no_insights(invocation.search.llm.insights == false);
  }
  // A module is a program, which would run outside the sandbox.
  offer.set_no_peers(!invocation.service.peers);
  return offer;
}

absl::Status ServeUntilInterrupted(Coordinator& coordinator, Depot& depot, LocalWorkers& workers) {
  absl::Status status;
  depot.Resume();
  while (status.ok() && !Interrupted()) {
    if (!coordinator.Turn()) continue;
    depot.Tend();
    status = workers.Tend(coordinator.dispatcher().reports());
  }
  coordinator.Close();
  depot.Suspend();
  return status;
}

}  // namespace

Exit ServeCommand(const Invocation& invocation) {
  WindUpOnInterrupt();
  const std::filesystem::path folder = invocation.out.value_or(kServedFolder);
  const SearchFlags& flags = invocation.search;
  LR_ASSIGN_OR_RETURN(const int64_t count,
                      ReadInteger("--local-workers", flags.local_workers.value_or("0"), 0, 64));
  LR_ASSIGN_OR_RETURN(const Listening listening,
                      ReadListening(flags.listen.value_or(""), invocation.service, folder));
  LR_ASSIGN_OR_RETURN(const proto::Settings offer, ReadOffer(invocation));
  if (!offer.knowledge().empty() && !offer.no_starter()) BeginWithStarter(offer.knowledge());
  LR_ASSIGN_OR_RETURN(ServedKnowledge knowledge, KnowledgeToServe(offer.knowledge()));
  LR_ASSIGN_OR_RETURN(DispatchRules rules, ReadDispatchRules());
  rules.lasting = rules.vet_workers = true;
  if (count > 0) LR_RETURN_IF_ERROR(FindDevice(offer.target()).status());
  const std::vector<std::string> gpus = GpusForLocalWorkers(count, offer.target());

  LR_ASSIGN_OR_RETURN(const auto lock, ClaimServedFolder(folder));
  Coordinator coordinator(std::move(rules));
  Depot depot(folder, offer, coordinator, Tell);
  LR_ASSIGN_OR_RETURN(const auto server,
                      Server::Start(listening, coordinator, &depot, std::move(knowledge)));
  LR_ASSIGN_OR_RETURN(
      const auto dashboard,
      LiveDashboard::OpenBeside(*server, invocation.service, /*on_by_default=*/true, folder));
  LR_RETURN_IF_ERROR(Announce(*server, folder));
  if (dashboard != nullptr) LR_RETURN_IF_ERROR(dashboard->Show(folder, {server->local_address()}));
  Tell(fmt::format(
      "campaigns go to {0}; `landrace worker --connect {0}` adds this machine's devices",
      ShellWord(folder.string())));
  LocalWorkers workers(LocalWorkerLaunches(*server, count, offer.target(), gpus, offer.llm()));
  const absl::Status status = ServeUntilInterrupted(coordinator, depot, workers);
  WithdrawAddress(folder);
  LR_RETURN_IF_ERROR(status);
  Tell("stopped; unfinished campaigns go on when it starts again");
  if (invocation.report.json) Print(ExitJson(kExitInterrupted));
  return kExitInterrupted;
}

}  // namespace landrace
