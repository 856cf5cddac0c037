// What a report is worth: a failure may be the candidate's, the task's or the worker's own.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "coordinator/dispatcher.h"

namespace landrace {
namespace {

constexpr size_t kDoubtsBeforeTest = 3;
constexpr int kMostFailedTests = 2;
constexpr size_t kQuarantinesKept = 1000;

// The others only add figures to a verdict that stands.
bool GivesVerdict(const OpenLease& lease) {
  return !lease.job || (lease.job->purpose != proto::PURPOSE_PROFILE &&
                        lease.job->purpose != proto::PURPOSE_PEERS);
}

bool ReportsCorrect(const proto::ReportRequest& report) {
  return report.result().verdict() == proto::VERDICT_CORRECT;
}

bool IsWellFormed(const proto::ReportRequest& report, const OpenLease* lease) {
  const proto::Verdict verdict = report.result().verdict();
  if (report.has_workload_error()) return true;
  if (verdict != proto::VERDICT_UNSPECIFIED) return proto::Verdict_IsValid(verdict);
  return report.has_result() && (lease == nullptr || !GivesVerdict(*lease));
}

}  // namespace

void Dispatcher::Report(const proto::ReportRequest& request,
                        Responder<proto::ReportReply> respond) {
  OpenLease* lease = roster_.FindLease(request.lease());
  if (!IsWellFormed(request, lease)) {
    return respond(absl::InvalidArgumentError("the report has no verdict"));
  }
  if (!roster_.Issued(request.lease())) {
    return respond(absl::NotFoundError("the lease is from another coordinator; join again"));
  }
  // A failure that is held back came first too, so a second run that passes cannot replace it.
  if (lease == nullptr ||
      (lease->doubted != nullptr && lease->doubted->id != request.worker_id())) {
    return receipts_.push_back({nullptr, false, std::move(respond)});
  }
  Worker* worker = roster_.FindWorker(request.worker_id());
  // Nothing is known of a stranger's device, nor whether it is sound.
  if (worker == nullptr || worker->model != lease->site->model ||
      (!lease->job && lease->holder != worker)) {
    return respond(absl::NotFoundError("unknown worker; join again"));
  }
  Site& site = *lease->site;
  if (!site.campaign.status().ok()) return respond(absl::AbortedError("the campaign has stopped"));
  roster_.Charge(*worker);
  worker->heard = roster_.now();
  hungry_.insert(worker);
  stirred_.insert(&site);
  if (lease->job && !request.has_workload_error() && std::exchange(worker->warm, &site) != &site) {
    worker->setup_seconds = roster_.now() - worker->placed;
  }

  bool logged = false;
  if (!lease->job) {
    if (ReportsCorrect(request) && worker->doubts.empty()) worker->warm = &site;
    roster_.Close(*lease);
    JudgeTest(*worker, request);
  } else if (lease->doubted != nullptr || Doubts(*worker, *lease, request)) {
    if (lease->doubted == nullptr) roster_.Doubt(*lease, *worker, request);
    proto::ReportReply reply;
    reply.set_held_back(true);
    return respond(reply);
  } else {
    const bool sound = ReportsCorrect(request) && GivesVerdict(*lease);
    logged = lease->job->round == site.search.round() && !request.has_workload_error();
    Believe(*lease, *worker, request);
    if (sound) Vindicate(*worker);
  }
  receipts_.push_back({&site.campaign, logged, std::move(respond)});
}

bool Dispatcher::Doubts(const Worker& worker, const OpenLease& lease,
                        const proto::ReportRequest& report) const {
  if (!rules_.vet_workers || worker.self.protocol() < proto::PROTOCOL_CURRENT ||
      !GivesVerdict(lease)) {
    return false;
  }
  // A refusal comes from the rules and the model's limits, which are the same on every card.
  return !ReportsCorrect(report) && report.result().verdict() != proto::VERDICT_REFUSED;
}

void Dispatcher::Believe(OpenLease& lease, Worker& worker, proto::ReportRequest report) {
  Site& site = *lease.site;
  stirred_.insert(&site);
  uncommitted_.insert(&site.campaign);
  ++reports_;
  if (report.has_workload_error() && GivesVerdict(lease)) {
    roster_.Free(lease);
    if (site.round != site.search.round()) return;
    if (site.barred.insert(worker.id).second) ++worker.barred_from;
    site.trouble = report.workload_error();
    GiveUpIfNoneCanLoad(site);
    if (worker.site == &site && site.round == site.search.round()) roster_.Assign(worker, nullptr);
    return;
  }
  if (report.has_workload_error()) {
    const std::string cause = report.workload_error();
    report.mutable_result()->set_reason(cause);
  }
  const Job job = *lease.job;
  roster_.Close(lease);
  ++worker.results;
  site.campaign.Stop(
      site.search.Record(job, worker.self.device().card(), std::move(*report.mutable_result())));
}

// A worker reports in the order in which it measures, so this one was sound after its failures.
void Dispatcher::Vindicate(Worker& worker) {
  worker.failed_tests = 0;
  while (!worker.doubts.empty()) {
    OpenLease& lease = *roster_.FindLease(*worker.doubts.begin());
    Believe(lease, worker, std::move(lease.report));
  }
}

// Otherwise its next candidate may do as well as a test, and cost nothing.
bool Dispatcher::MustBeTested(const Worker& worker) {
  return worker.doubts.size() >= kDoubtsBeforeTest ||
         std::any_of(worker.doubts.begin(), worker.doubts.end(), [&](uint64_t id) {
           return worker.failed_tests > 0 || roster_.FindLease(id)->report.has_workload_error();
         });
}

void Dispatcher::Test(Worker& worker, Site& site, proto::TakeLeasesReply& reply) {
  bool unloaded = false;
  bool uncompiled = false;
  for (const uint64_t id : worker.doubts) {
    const proto::ReportRequest& report = roster_.FindLease(id)->report;
    unloaded |= report.has_workload_error();
    uncompiled |= report.result().verdict() == proto::VERDICT_COMPILE_ERROR;
  }
  // A user's kernel may itself fail now and then, so it never has the last word on a worker.
  const bool generated = site.search.state().AnchorIsPlainProgram();
  const bool probe = unloaded || !HasProvenAnchor(site) || (worker.failed_tests > 0 && !generated);
  OpenLease& lease = roster_.Add(site, std::nullopt);
  const uint64_t nonce = uncompiled ? lease.id : 0;
  absl::StatusOr<proto::Lease> test =
      probe ? known_good_.Probe(worker, nonce) : KnownGoodKernels::Anchor(site, nonce);
  if (!test.ok()) {
    roster_.Close(lease);
    return Vindicate(worker);
  }
  roster_.Grant(lease, worker);
  test->set_id(worker.test = lease.id);
  *reply.add_leases() = *std::move(test);
}

void Dispatcher::JudgeTest(Worker& worker, const proto::ReportRequest& report) {
  if (ReportsCorrect(report)) {
    ++reports_;
    return Vindicate(worker);
  }
  if (++worker.failed_tests < kMostFailedTests) return;
  const std::string& cause =
      report.has_workload_error() ? report.workload_error() : report.result().reason();
  Quarantine(worker, "it failed a known-good kernel: " + cause);
}

void Dispatcher::Quarantine(Worker& worker, const std::string& why) {
  Tell(fmt::format("quarantined the worker on {} ({}): {}", worker.self.host(),
                   worker.self.device().name(), why));
  roster_.Assign(worker, nullptr);
  quarantined_.push_back(StatusOfWorker(worker));
  quarantined_.back().set_quarantine(why);
  quarantined_.back().clear_leases();
  if (quarantined_.size() > kQuarantinesKept) quarantined_.pop_front();
  Remove(worker, absl::FailedPreconditionError("this worker is quarantined: " + why));
}

// One card may be short of memory. A task that has never run is given up once two agree, and any
// task once no other card is left to ask.
void Dispatcher::GiveUpIfNoneCanLoad(Site& site) {
  if (site.barred.empty() || site.round != site.search.round()) return;
  int willing = 0;
  int barred = 0;
  for (const Worker* worker : roster_.workers()) {
    if (worker->model == site.model) ++(site.barred.contains(worker->id) ? barred : willing);
  }
  if ((barred > 0 && willing == 0) || (site.barred.size() >= 2 && !HasProvenAnchor(site))) {
    site.campaign.Stop(site.search.GiveUpWorkload(site.trouble));
  }
}

void Dispatcher::Condemn(OpenLease& killer) {
  Site& site = *killer.site;
  const Job job = *killer.job;
  proto::Result result;
  if (GivesVerdict(killer)) result.set_verdict(proto::VERDICT_CRASH);
  result.set_reason(
      fmt::format("quarantined: {} workers were lost while each ran it alone", killer.deaths));
  Tell(fmt::format("{}: candidate {} is {}", site.search.state().definition().folder(),
                   job.candidate, result.reason()));
  roster_.Close(killer);
  uncommitted_.insert(&site.campaign);
  site.campaign.Stop(site.search.Record(job, "", std::move(result)));
}

}  // namespace landrace
