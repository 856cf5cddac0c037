#include "cli/campaigns/hosting.h"

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "cli/campaigns/sbatch.h"
#include "cli/campaigns/worker_array.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/staffing.h"
#include "cli/reports/provenance.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "task/source_text.h"

namespace landrace {
namespace {

// A file server keeps the locks of a dead machine for a minute or two.
constexpr std::chrono::minutes kLockPatience(5);

void AddFlagWord(const std::string& name, const Flag& flag, std::vector<std::string>& words) {
  if (flag) words.push_back(name + "=" + *flag);
}

Flag AsAbsolute(const Flag& path) {
  return path ? Flag(std::filesystem::absolute(*path)) : std::nullopt;
}

std::vector<std::string> WorkerJobWords(const Invocation& in, const Store& store) {
  const proto::Target target = store.state().settings().target();
  std::vector<std::string> words = {"worker", "--connect",
                                    std::filesystem::absolute(store.folder()), "--target",
                                    TargetWord(target)};
  AddFlagWord("--token-file", AsAbsolute(in.service.token_file), words);
  return words;
}

// The settings are in the store; these are the flags that belong to a machine.
std::vector<std::string> CoordinatorJobWords(const Invocation& in, const Store& store) {
  std::vector<std::string> words = {"resume", std::filesystem::absolute(store.folder()), "--slurm",
                                    "--job", "coordinator"};
  AddFlagWord("--state-dir", AsAbsolute(in.campaign.state_dir), words);
  AddFlagWord("--checkpoint-every", in.campaign.checkpoint_every, words);
  AddFlagWord("--listen", in.search.listen, words);
  AddFlagWord("--local-workers", in.search.local_workers, words);
  AddFlagWord("--advertise", in.service.advertise, words);
  AddFlagWord("--token-file", AsAbsolute(in.service.token_file), words);
  AddFlagWord("--tls-cert", AsAbsolute(in.service.tls_cert), words);
  AddFlagWord("--tls-key", AsAbsolute(in.service.tls_key), words);
  return words;
}

// A job that is requeued and one that is cancelled get the same signal, and show the same state.
bool OwnJobWasCancelled() {
  const char* id = std::getenv("SLURM_JOB_ID");
  const char* restarts = std::getenv("SLURM_RESTART_COUNT");
  if (id == nullptr) return false;
  std::string state, count;
  std::istringstream(CallSlurm({"squeue", "--noheader", "--states=all", "--Format=State,RestartCnt",
                                std::string("--jobs=") + id})
                         .value_or("")) >>
      state >> count;
  return (state == "COMPLETING" || state == "CANCELLED") &&
         count == (restarts != nullptr ? restarts : "0");
}

// It may have begun already, and so have a log, which is of no use.
void WithdrawCoordinator(const std::filesystem::path& run, const std::string& job) {
  CancelSlurmRole(run, SlurmRole::kCoordinator).IgnoreError();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  while (!LiveSlurmJobs(run).value_or(std::vector<SlurmJob>()).empty() && !Interrupted() &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
  std::error_code ignored;
  std::filesystem::remove(SlurmFolder(run) / fmt::format("coordinator-{}.log", job), ignored);
}

void TellOfDetachment(const Invocation& invocation, const Store& store,
                      const std::string& coordinator, const std::string& workers) {
  if (!invocation.report.json) {
    return Print(fmt::format(
        "submitted job {0} as the coordinator, and job {1} as the workers\n"
        "`landrace status {2}` and `landrace show {2}` report; `landrace cancel {2}` stops them\n",
        coordinator, workers, Printable(ShellWord(store.folder().string()))));
  }
  nlohmann::ordered_json json;
  json["folder"] = std::filesystem::absolute(store.folder()).string();
  json["coordinator_job"] = coordinator;
  json["workers_job"] = workers;
  for (const TaskState& task : store.state().tasks()) {
    json["tasks"].push_back(
        {{"name", task.definition().task().name()}, {"evaluations", task.evaluations()}});
  }
  json["skipped"] = nlohmann::ordered_json::parse(ProvenanceJson(store))["skipped"];
  Print(json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

}  // namespace

absl::StatusOr<Hosting> ReadHosting(const Invocation& invocation) {
  const CampaignFlags& flags = invocation.campaign;
  if (flags.detach && !flags.slurm) return absl::InvalidArgumentError("--detach needs --slurm");
  if (flags.detach && (invocation.service.dashboard || invocation.service.dashboard_listen)) {
    return absl::InvalidArgumentError("`landrace dashboard DIR` shows a run that has --detach");
  }
  if (flags.state_dir == "")
    return absl::InvalidArgumentError("--state-dir takes a folder, not ''");
  if (flags.checkpoint_every && !flags.state_dir) {
    return absl::InvalidArgumentError("--checkpoint-every needs --state-dir");
  }
  Hosting hosting{.slurm = flags.slurm};
  LR_ASSIGN_OR_RETURN(hosting.staffing, ReadStaffing(invocation));
  if (flags.slurm && !invocation.search.listen) hosting.staffing.listen = "0.0.0.0:0";
  if (flags.slurm && !invocation.search.local_workers) hosting.staffing.local_workers = 0;
  if (flags.checkpoint_every) {
    LR_ASSIGN_OR_RETURN(hosting.state_dir.checkpoint_seconds,
                        ReadDuration("--checkpoint-every", *flags.checkpoint_every));
  }
  if (!flags.state_dir || flags.detach) return hosting;
  hosting.state_dir.folder = *flags.state_dir;
  std::error_code error;
  std::filesystem::create_directories(hosting.state_dir.folder, error);
  if (!error) return hosting;
  return absl::InvalidArgumentError(
      fmt::format("--state-dir: cannot make {}: {}", *flags.state_dir, error.message()));
}

absl::Status ApplySlurmFlags(const CampaignFlags& flags, proto::Settings& settings) {
  if (flags.slurm_workers) {
    LR_ASSIGN_OR_RETURN(const int64_t count,
                        ReadInteger("--slurm-workers", *flags.slurm_workers, 1, kMostSlurmWorkers));
    settings.mutable_slurm()->set_workers(static_cast<int>(count));
  }
  for (const std::string& flag : flags.slurm_flags) {
    LR_RETURN_IF_ERROR(CheckSbatchFlag(flag));
    auto& kept = *settings.mutable_slurm()->mutable_worker()->mutable_flags();
    const auto name = [](const std::string& word) { return word.substr(0, word.find('=')); };
    kept.erase(std::remove_if(kept.begin(), kept.end(),
                              [&](const std::string& old) { return name(old) == name(flag); }),
               kept.end());
    kept.Add(front::AsUtf8(flag));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Store>> OpenToResume(const Invocation& invocation,
                                                    const Hosting& hosting) {
  const bool in_job = invocation.campaign.job.has_value();
  if (hosting.slurm && !in_job) {
    LR_ASSIGN_OR_RETURN(const std::vector<SlurmJob> jobs, LiveSlurmJobs(invocation.folder));
    for (const SlurmJob& job : jobs) {
      if (job.role != SlurmRole::kCoordinator || job.state == "COMPLETING") continue;
      return absl::InvalidArgumentError(
          fmt::format("Slurm job {} is this run's coordinator; `landrace cancel {}` ends it",
                      job.id, ShellWord(invocation.folder)));
    }
  }
  const auto deadline = std::chrono::steady_clock::now() + kLockPatience;
  for (;;) {
    auto store = Store::OpenToWrite(invocation.folder, hosting.state_dir);
    if (!in_job || !IsFolderInUse(store.status()) || Interrupted() ||
        std::chrono::steady_clock::now() > deadline) {
      return store;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
  }
}

Exit HostRun(Venue& venue, const Invocation& invocation, Store& store,
             const std::function<void()>& refused) {
  if (!invocation.campaign.slurm) return venue.Hold(store, invocation.report);
  WorkerArray workers(store, WorkerJobWords(invocation, store));
  // A job has its workers already, and must not fail because Slurm's controller is busy.
  absl::Status started = invocation.campaign.job ? absl::OkStatus() : workers.Start().status();
  if (!started.ok()) {
    refused();
    return started;
  }
  venue.Attend([&workers] { return workers.Tend(); });
  Exit exit = venue.Hold(store, invocation.report);
  const bool comes_back = invocation.campaign.job && Interrupted() && !OwnJobWasCancelled();
  if (!comes_back) workers.Cancel();
  return exit;
}

// The store is still locked, so the coordinator cannot begin before it has workers to find.
Exit DetachRun(const Invocation& invocation, const Store& store,
               const std::function<void()>& refused) {
  const proto::Settings& settings = store.state().settings();
  const absl::StatusOr<std::string> coordinator = SubmitJob(
      store.folder(), settings, SlurmRole::kCoordinator, CoordinatorJobWords(invocation, store));
  const absl::StatusOr<std::string> workers =
      coordinator.ok() ? WorkerArray(store, WorkerJobWords(invocation, store)).Start(*coordinator)
                       : coordinator.status();
  if (!workers.ok()) {
    if (coordinator.ok()) WithdrawCoordinator(store.folder(), *coordinator);
    refused();
    return workers.status();
  }
  TellOfDetachment(invocation, store, *coordinator, *workers);
  return settings.skipped().empty() ? kExitDone : kExitFailed;
}

}  // namespace landrace
