#include "coordinator/roster.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "coordinator/campaign.h"

namespace landrace {
namespace {

uint64_t FreshEpoch() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1, uint64_t{1} << 62)(entropy);
}

std::vector<uint64_t> LeaseIdsIn(const std::set<uint64_t>& ids) { return {ids.begin(), ids.end()}; }

}  // namespace

Roster::Roster(double lease_seconds)
    : lease_seconds_(lease_seconds), epoch_(FreshEpoch()), next_lease_(epoch_) {}

Worker& Roster::Enrol(const proto::JoinRequest& request) {
  const std::string id = fmt::format("{:x}-{}", epoch_, ++joined_);
  Worker& worker = workers_[id];
  worker.number = joined_;
  worker.id = id;
  worker.self = request;
  worker.heard = worker.charged = now_;
  by_seniority_.insert(&worker);
  ++by_target_[request.device().target()];
  return worker;
}

Worker* Roster::FindWorker(const std::string& id) {
  const auto found = workers_.find(id);
  return found == workers_.end() ? nullptr : &found->second;
}

bool Roster::HasOtherTarget(proto::Target target) const {
  return std::any_of(by_target_.begin(), by_target_.end(),
                     [&](const auto& entry) { return entry.first != target && entry.second > 0; });
}

void Roster::Assign(Worker& worker, Site* site) {
  if (Site* left = std::exchange(worker.site, site)) {
    left->crew.erase(&worker);
    --left->campaign.crew;
    if (left->examiner == &worker) left->examiner = nullptr;
  }
  worker.placed = worker.reviewed = worker.fed = now_;
  if (site == nullptr) return;
  site->crew.insert(&worker);
  ++site->campaign.crew;
}

void Roster::Charge(Worker& worker) {
  // A worker calls more often than this while it lives.
  constexpr double kLongestSilence = 2;
  const double since = std::exchange(worker.charged, now_);
  const double seconds = std::min(now_, worker.heard + kLongestSilence) - since;
  if (seconds <= 0) return;
  if (worker.held.empty()) {
    // Or emitters that never find anything would never use up their budget.
    if (worker.site != nullptr && worker.site->search.Casting())
      worker.site->search.Charge(seconds);
    return;
  }
  const OpenLease& oldest = leases_.at(*worker.held.begin());
  oldest.site->campaign.served += seconds;
  if (worker.warm == oldest.site && oldest.job) oldest.site->search.Charge(seconds);
}

void Roster::Remove(Worker& worker) {
  for (const uint64_t id : LeaseIdsIn(worker.held)) Free(leases_.at(id));
  for (const uint64_t id : LeaseIdsIn(worker.doubts)) Free(leases_.at(id));
  Assign(worker, nullptr);
  by_seniority_.erase(&worker);
  --by_target_[worker.self.device().target()];
  workers_.erase(workers_.find(worker.id));
}

// A worker that is killed from outside looks the same as one that its kernel kills. So a death is
// held against a candidate only if it ran alone, on a worker that had just run another of its task,
// and no other worker has been lost since the candidate's last.
OpenLease* Roster::Lose(Worker& worker) {
  constexpr int kMostStrikes = 3;
  constexpr int kMostDeaths = 8;
  OpenLease* killer = nullptr;
  if (worker.alone_with == 0) ++losses_;
  for (const uint64_t id : LeaseIdsIn(worker.held)) {
    OpenLease& lease = leases_.at(id);
    if (!lease.job) continue;
    if (id == worker.alone_with) {
      ++lease.deaths;
      if (worker.warm == lease.site && lease.other_losses == losses_) ++lease.strikes;
      if (lease.strikes >= kMostStrikes || lease.deaths >= kMostDeaths) killer = &lease;
    }
    lease.other_losses = losses_;
    Detach(lease);
    lease.site->suspects.insert(id);
  }
  Remove(worker);
  return killer;
}

OpenLease& Roster::Add(Site& site, std::optional<Job> job) {
  const uint64_t id = next_lease_++;
  OpenLease& lease = leases_[id];
  lease.id = id;
  lease.site = &site;
  lease.job = job;
  site.leases.insert(id);
  return lease;
}

OpenLease* Roster::FindLease(uint64_t id) {
  const auto found = leases_.find(id);
  return found == leases_.end() ? nullptr : &found->second;
}

void Roster::Detach(OpenLease& lease) {
  lease.site->unheld.erase(lease.id);
  lease.site->suspects.erase(lease.id);
  if (Worker* holder = std::exchange(lease.holder, nullptr)) {
    Charge(*holder);
    holder->held.erase(lease.id);
    if (holder->alone_with == lease.id) holder->alone_with = 0;
    if (holder->test == lease.id) holder->test = 0;
  }
  if (Worker* doubted = std::exchange(lease.doubted, nullptr)) doubted->doubts.erase(lease.id);
}

void Roster::Grant(OpenLease& lease, Worker& worker) {
  Detach(lease);
  Charge(worker);
  lease.holder = &worker;
  lease.renewed = worker.fed = now_;
  worker.held.insert(lease.id);
}

void Roster::Doubt(OpenLease& lease, Worker& worker, const proto::ReportRequest& report) {
  Detach(lease);
  lease.doubted = &worker;
  lease.report = report;
  worker.doubts.insert(lease.id);
}

void Roster::Free(OpenLease& lease) {
  if (!lease.job) return Close(lease);
  Detach(lease);
  (lease.other_losses > 0 ? lease.site->suspects : lease.site->unheld).insert(lease.id);
}

void Roster::Close(OpenLease& lease) {
  Detach(lease);
  lease.site->leases.erase(lease.id);
  leases_.erase(leases_.find(lease.id));
}

void Roster::Renew(Worker& worker, const std::vector<uint64_t>& held) {
  for (const uint64_t id : held) {
    OpenLease* lease = FindLease(id);
    if (lease == nullptr) continue;
    // A worker that comes back keeps what nobody else has taken. Otherwise the first report wins.
    if (lease->holder == nullptr && lease->doubted == nullptr &&
        lease->site->model == worker.model && !lease->site->barred.contains(worker.id)) {
      Grant(*lease, worker);
    }
    if (lease->holder == &worker) lease->renewed = now_;
  }
  for (const uint64_t id : LeaseIdsIn(worker.held)) {
    if (now_ - leases_.at(id).renewed > lease_seconds_) Free(leases_.at(id));
  }
}

WorkerSet Roster::CancelAll(Site& site) {
  WorkerSet holders;
  for (const uint64_t id : LeaseIdsIn(site.leases)) {
    OpenLease& lease = leases_.at(id);
    if (lease.holder != nullptr) holders.insert(lease.holder);
    Close(lease);
  }
  return holders;
}

void Roster::Vacate(Site& site) {
  while (!site.crew.empty()) Assign(**site.crew.begin(), nullptr);
  for (Worker* worker : by_seniority_) {
    if (worker->warm == &site) worker->warm = nullptr;
  }
}

}  // namespace landrace
