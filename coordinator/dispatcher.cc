#include "coordinator/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "archive/content_hash.h"
#include "coordinator/suitability.h"

namespace landrace {
namespace {

constexpr double kLongestPollSeconds = 1.5;
constexpr int kMostLeasesPerCall = 256;

absl::Status UnknownWorker() { return absl::NotFoundError("unknown worker; join again"); }

}  // namespace

proto::WorkerStatus StatusOfWorker(const Worker& worker) {
  proto::WorkerStatus status;
  status.set_id(worker.id);
  status.set_host(worker.self.host());
  status.mutable_device()->set_target(worker.self.device().target());
  status.mutable_device()->set_name(worker.self.device().name());
  status.mutable_device()->set_card(worker.self.device().card());
  status.set_leases(static_cast<int>(worker.held.size()));
  status.set_results(worker.results);
  if (worker.site != nullptr) {
    status.set_campaign(worker.site->campaign.name());
    status.set_task(worker.site->search.state().definition().folder());
  }
  return status;
}

Dispatcher::Dispatcher(DispatchRules rules, WorkloadShelf& shelf)
    : rules_(std::move(rules)), shelf_(shelf), roster_(rules_.lease_seconds), known_good_(shelf) {}

void Dispatcher::Tell(const std::string& line) const {
  if (rules_.tell) rules_.tell(line);
}

void Dispatcher::Add(Campaign& campaign) {
  for (const Campaign* other : campaigns_)
    campaign.served = std::max(campaign.served, other->served);
  campaigns_.push_back(&campaign);
}

std::vector<proto::WorkerStatus> Dispatcher::WorkerStatuses() const {
  std::vector<proto::WorkerStatus> statuses;
  for (const Worker* worker : roster_.workers()) statuses.push_back(StatusOfWorker(*worker));
  statuses.insert(statuses.end(), quarantined_.begin(), quarantined_.end());
  return statuses;
}

absl::StatusOr<proto::JoinReply> Dispatcher::Join(const proto::JoinRequest& request) {
  if (request.protocol() < proto::PROTOCOL_FIRST || request.protocol() > proto::PROTOCOL_CURRENT) {
    return absl::FailedPreconditionError(
        fmt::format("the worker speaks protocol {}, and the coordinator {}; use one landrace "
                    "version for both",
                    request.protocol(), static_cast<int>(proto::PROTOCOL_CURRENT)));
  }
  const proto::Device& device = request.device();
  if ((device.target() != proto::TARGET_CUDA && device.target() != proto::TARGET_OPENCL) ||
      device.name().empty()) {
    return absl::FailedPreconditionError("the worker names no device");
  }
  if (!rules_.lasting && !request.local()) {
    const std::string why = WhyOfNoUse(campaigns_, request);
    if (!why.empty()) return absl::FailedPreconditionError(why);
  }
  Worker& worker = roster_.Enrol(request);
  worker.model = ModelKey(device);
  proto::JoinReply reply;
  reply.set_worker_id(worker.id);
  return reply;
}

void Dispatcher::TakeLeases(const proto::TakeLeasesRequest& request,
                            Responder<proto::TakeLeasesReply> respond) {
  Worker* worker = roster_.FindWorker(request.worker_id());
  if (dismissed_) {
    if (worker != nullptr) Remove(*worker, UnknownWorker());
    proto::TakeLeasesReply reply;
    reply.set_finished(true);
    return respond(reply);
  }
  if (worker == nullptr) {
    for (const proto::WorkerStatus& sent_away : quarantined_) {
      if (sent_away.id() != request.worker_id()) continue;
      return respond(
          absl::FailedPreconditionError("this worker is quarantined: " + sent_away.quarantine()));
    }
    return respond(UnknownWorker());
  }
  roster_.Charge(*worker);
  worker->heard = roster_.now();
  EndPoll(*worker);  // One that its caller has given up.
  const Poll& poll = worker->poll.emplace(
      Poll{std::clamp(request.count(), 0, kMostLeasesPerCall),
           {request.held().begin(), request.held().end()},
           roster_.now() + std::min(kLongestPollSeconds, rules_.lease_seconds / 4),
           std::move(respond)});
  roster_.Renew(*worker, poll.held);
  const auto cancelled = [&](uint64_t id) { return roster_.FindLease(id) == nullptr; };
  // It still gets what there is, but hears of those without waiting.
  if (std::any_of(poll.held.begin(), poll.held.end(), cancelled)) worker->poll->deadline = 0;
  if (poll.count == 0) return EndPoll(*worker);
  hungry_.insert(worker);
}

void Dispatcher::EndPoll(Worker& worker, proto::TakeLeasesReply reply) {
  if (!worker.poll) return;
  const Poll poll = *std::exchange(worker.poll, std::nullopt);
  for (const uint64_t id : poll.held) {
    if (roster_.FindLease(id) == nullptr) reply.add_cancelled(id);
  }
  poll.respond(std::move(reply));
}

void Dispatcher::Leave(const proto::LeaveRequest& request) {
  if (Worker* worker = roster_.FindWorker(request.worker_id())) Remove(*worker, UnknownWorker());
}

void Dispatcher::Remove(Worker& worker, const absl::Status& why) {
  if (worker.poll) worker.poll->respond(why);
  hungry_.erase(&worker);
  roster_.Remove(worker);
}

void Dispatcher::Lose(Worker& worker) {
  Tell(fmt::format("lost the worker on {} ({}), whose {} leases go to others", worker.self.host(),
                   worker.self.device().name(), worker.held.size()));
  hungry_.erase(&worker);
  if (OpenLease* killer = roster_.Lose(worker)) Condemn(*killer);
}

void Dispatcher::Acknowledge() {
  std::map<const Campaign*, absl::Status> commits;
  for (Campaign* campaign : std::exchange(uncommitted_, {})) commits[campaign] = campaign->Commit();
  for (const Receipt& receipt : std::exchange(receipts_, {})) {
    // A repeat has no campaign. It waits too, as the first report may be from this very turn.
    const bool stored = std::all_of(commits.begin(), commits.end(), [&](const auto& commit) {
      return commit.second.ok() ||
             (receipt.campaign != nullptr && receipt.campaign != commit.first);
    });
    if (stored) {
      proto::ReportReply reply;
      reply.set_stored(receipt.logged);
      receipt.respond(reply);
    } else {
      receipt.respond(absl::AbortedError("the coordinator could not store the result"));
    }
  }
}

void Dispatcher::Sweep() {
  std::vector<Worker*> lost;
  for (Worker* worker : roster_.workers()) {
    roster_.Charge(*worker);
    if (!worker->poll) {
      if (roster_.HasExpired(*worker)) lost.push_back(worker);
    } else if (roster_.now() >= worker->poll->deadline) {
      worker->poll->deadline = 0;  // It gets what there is, which may be nothing.
      hungry_.insert(worker);
    } else if (worker->held.size() < 2) {
      hungry_.insert(worker);  // The others are seen to when they next call.
    }
  }
  for (Worker* worker : lost) Lose(*worker);
  LimitArrears(campaigns_);
  for (Campaign* campaign : campaigns_) {
    campaign->Tend();
    for (auto& [index, site] : campaign->sites()) {
      GiveUpIfNoneCanLoad(site);
      stirred_.insert(&site);
    }
  }
}

void Dispatcher::Wake(const WorkerSet& workers) { hungry_.insert(workers.begin(), workers.end()); }

void Dispatcher::RenewRound(Site& site) {
  if (std::exchange(site.round, site.search.round()) == site.search.round()) return;
  for (Worker* holder : roster_.CancelAll(site)) EndPoll(*holder);
  Wake(site.crew);
  const uint64_t anchor = SourceHash(site.search.state().binding().anchor());
  if (std::exchange(site.anchor, anchor) == anchor) return;
  site.barred.clear();
  site.workload = shelf_.Put(site.search.MakeWorkload());
}

void Dispatcher::Retire(Site& site) {
  for (Worker* holder : roster_.CancelAll(site)) EndPoll(*holder);
  Wake(site.crew);
  roster_.Vacate(site);
  stirred_.erase(&site);
  site.campaign.Close(site);
}

void Dispatcher::AdvanceSearches() {
  while (!stirred_.empty()) {
    Site& site = *stirred_.extract(stirred_.begin()).value();
    site.campaign.Advance(site);
    if (site.search.state().finished()) {
      Retire(site);
    } else if (site.campaign.status().ok()) {
      RenewRound(site);
    }
  }
  std::erase_if(campaigns_, [&](Campaign* campaign) {
    while (!campaign->status().ok() && !campaign->sites().empty()) {
      Retire(campaign->sites().begin()->second);
    }
    if (!campaign->Conclude()) return false;
    uncommitted_.erase(campaign);
    return true;
  });
}

void Dispatcher::Dismiss() {
  dismissed_ = true;
  for (Worker* worker : WorkerSet(roster_.workers())) {
    if (!worker->poll) continue;
    proto::TakeLeasesReply reply;
    reply.set_finished(true);
    EndPoll(*worker, reply);
    Remove(*worker, UnknownWorker());
  }
}

void Dispatcher::Close(const absl::Status& why) {
  for (Worker* worker : roster_.workers()) {
    if (worker->poll) std::exchange(worker->poll, std::nullopt)->respond(why);
  }
}

}  // namespace landrace
