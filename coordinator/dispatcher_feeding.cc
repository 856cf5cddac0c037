// How a worker that waits gets its leases.
#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "coordinator/dispatcher.h"
#include "workers/fleet/dial.h"

namespace landrace {
namespace {

constexpr double kReviewSeconds = 0.5;
// A model often answers sooner than another task's tensors could be loaded, and these again.
constexpr double kLoiterSeconds = 2;
// After this, a worker gets what has been proposed for it so far.
constexpr std::chrono::milliseconds kLongestFill(5);
// With so many workers to feed in one turn, the coordinator is what limits the fleet.
constexpr size_t kCrowd = 64;

// Half of the depth still keeps a device busy, and one reply with several leases costs little more
// than one with a single lease.
bool CanWaitForBatch(const Worker* worker) {
  return worker->poll && worker->poll->deadline != 0 && worker->site != nullptr &&
         worker->doubts.empty() &&
         std::ssize(worker->held) > (worker->site->search.Depth() + 1) / 2;
}

}  // namespace

void Dispatcher::Feed() {
  idle_models_.clear();
  if (hungry_.size() >= kCrowd) std::erase_if(hungry_, CanWaitForBatch);
  DraftSideBySide();
  for (Worker* worker : std::exchange(hungry_, {})) {
    if (worker->poll) FeedOne(*worker);
  }
}

// Generating candidates is most of a coordinator's work.
void Dispatcher::DraftSideBySide() {
  std::map<Site*, int> wanted;
  for (const Worker* worker : hungry_) {
    if (!worker->poll || worker->site == nullptr || worker->alone_with != 0) continue;
    const int room = worker->site->search.Depth() - static_cast<int>(worker->held.size());
    if (room > 0) wanted[worker->site] += std::min(room, worker->poll->count);
  }
  std::vector<std::pair<Site*, int>> orders;
  for (const auto& [site, count] : wanted) {
    const int missing = count - static_cast<int>(site->unheld.size() + site->suspects.size());
    if (site->search.MayDraft(missing)) orders.emplace_back(site, missing);
  }
  if (orders.size() < 2) return;
  std::mutex campaigns;
  drafters_.ForEach(orders.size(), [&](size_t k) {
    const auto [site, missing] = orders[k];
    std::unique_lock lock(campaigns);
    while (site->campaign.status().ok() && site->search.MayDraft(missing)) {
      lock.unlock();
      site->search.Draft();
      lock.lock();
      site->campaign.Stop(site->search.LogDraft());
    }
  });
}

void Dispatcher::FeedOne(Worker& worker) {
  if (worker.site != nullptr && roster_.now() - worker.reviewed > kReviewSeconds) {
    worker.reviewed = roster_.now();
    if (const auto claim = FindStrongerClaim(campaigns_, roster_, worker)) Move(worker, *claim);
  }
  proto::TakeLeasesReply reply;
  const auto fill = [&] {
    if (worker.site == nullptr || !worker.site->campaign.status().ok()) return;
    worker.site->campaign.Stop(Fill(worker, reply));
  };
  const bool suspected = MustBeTested(worker);
  if (!suspected) fill();
  if (!worker.doubts.empty() && worker.test == 0 && (suspected || worker.held.empty())) {
    Test(worker, *roster_.FindLease(*worker.doubts.rbegin())->site, reply);
  }
  if (worker.held.empty() && !StaysPut(worker) && Relocate(worker)) fill();
  if (worker.site == nullptr && worker.held.empty() && SendAwayIfOfNoUse(worker)) return;
  if (!reply.leases().empty() || worker.poll->deadline == 0)
    return EndPoll(worker, std::move(reply));
  // Emitters that had nothing may have something at once, or have found that they are used up.
  if (worker.site == nullptr || !worker.held.empty() || !worker.site->search.Casting()) return;
  hungry_.insert(&worker);
  stirred_.insert(worker.site);
}

// For a worker that holds nothing, and has just got nothing.
bool Dispatcher::StaysPut(const Worker& worker) const {
  const Site* site = worker.site;
  if (site == nullptr || site->crew.size() > 1) return false;
  if (site->search.OnlyWaits()) return roster_.now() - worker.fed < kLoiterSeconds;
  // Unless it waits for a former member of its crew, the search's next step is near.
  return site->leases.empty();
}

bool Dispatcher::Relocate(Worker& worker) {
  if (!idle_models_.contains(worker.model)) {
    if (const auto vacancy = FindVacancy(campaigns_, roster_, worker))
      return Move(worker, *vacancy);
    // Where this one has found nothing, no other of its model will.
    if (worker.site == nullptr && worker.barred_from == 0 &&
        worker.self.protocol() == proto::PROTOCOL_CURRENT) {
      idle_models_.insert(worker.model);
    }
  }
  if (worker.site != nullptr && worker.site->crew.size() > 1) roster_.Assign(worker, nullptr);
  return false;
}

// False if the task could not begin, or has failed at once.
bool Dispatcher::Move(Worker& worker, const Vacancy& vacancy) {
  Campaign& campaign = *vacancy.campaign;
  const bool queued = campaign.queued().contains(vacancy.task);
  Site* site = queued ? campaign.Open(vacancy.task, worker.self.device())
                      : &campaign.sites().at(vacancy.task);
  if (site == nullptr) return false;
  idle_models_.clear();
  stirred_.insert(site);
  hungry_.insert(&worker);
  if (site->search.state().finished()) return false;
  if (queued) RenewRound(*site);
  roster_.Assign(worker, site);
  return true;
}

bool Dispatcher::SendAwayIfOfNoUse(Worker& worker) {
  if (rules_.lasting || worker.self.local() || roster_.now() - worker.reviewed < kReviewSeconds) {
    return false;
  }
  worker.reviewed = roster_.now();
  const std::string why = WhyOfNoUse(campaigns_, worker.self);
  if (why.empty()) return false;
  if (worker.results > 0) {
    proto::TakeLeasesReply reply;
    reply.set_finished(true);
    EndPoll(worker, reply);
  }
  Remove(worker, absl::FailedPreconditionError(why));
  return true;
}

absl::Status Dispatcher::Fill(Worker& worker, proto::TakeLeasesReply& reply) {
  Site& site = *worker.site;
  if (worker.alone_with != 0 || site.round != site.search.round()) return absl::OkStatus();
  if (site.suspects.empty()) {
    site.examiner = nullptr;
  } else if (site.examiner == nullptr || site.examiner == &worker || worker.held.empty()) {
    return Examine(worker, reply);
  }
  const auto end = std::chrono::steady_clock::now() + kLongestFill;
  while (reply.leases_size() < worker.poll->count) {
    OpenLease* lease = site.unheld.empty() ? nullptr : roster_.FindLease(*site.unheld.begin());
    if (lease == nullptr) {
      LR_ASSIGN_OR_RETURN(const auto job,
                          site.search.NextJob(static_cast<int>(worker.held.size())));
      if (!job) break;
      lease = &roster_.Add(site, job);
    }
    LR_RETURN_IF_ERROR(Hand(*lease, worker, reply));
    if (std::chrono::steady_clock::now() > end || reply.ByteSizeLong() > kLargestMessageBytes / 8) {
      break;
    }
  }
  return absl::OkStatus();
}

// The examiner finishes what it holds, shows that it can run the task, and then has one suspect.
absl::Status Dispatcher::Examine(Worker& worker, proto::TakeLeasesReply& reply) {
  Site& site = *worker.site;
  site.examiner = &worker;
  if (!worker.held.empty()) return absl::OkStatus();
  OpenLease& suspect = *roster_.FindLease(*site.suspects.begin());
  if (worker.warm != &site && HasProvenAnchor(site)) {
    Test(worker, site, reply);
    return absl::OkStatus();
  }
  LR_RETURN_IF_ERROR(Hand(suspect, worker, reply));
  worker.alone_with = suspect.id;
  return absl::OkStatus();
}

absl::Status Dispatcher::Hand(OpenLease& lease, Worker& worker, proto::TakeLeasesReply& reply) {
  LR_ASSIGN_OR_RETURN(proto::Request request, lease.site->search.RequestFor(*lease.job));
  roster_.Grant(lease, worker);
  proto::Lease& handed = *reply.add_leases();
  handed.set_id(lease.id);
  handed.set_workload(lease.site->workload->key);
  *handed.mutable_request() = std::move(request);
  return absl::OkStatus();
}

}  // namespace landrace
