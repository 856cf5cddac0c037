// Answers workers' calls from the campaigns' searches. It is for one thread, so the stores, the
// archives and the emitters need no lock. A call costs the same however many workers there are.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "coordinator/campaign.h"
#include "coordinator/known_good.h"
#include "coordinator/roster.h"
#include "coordinator/sharing.h"
#include "coordinator/thread_team.h"
#include "coordinator/workload_shelf.h"
#include "proto/campaigns.pb.h"

namespace landrace {

struct DispatchRules {
  double lease_seconds = 6;
  // More campaigns may come, so a worker that none can use is kept.
  bool lasting = false;
  // A failure counts only once its worker has got a later kernel right.
  bool vet_workers = false;
  std::function<void(const std::string&)> tell;  // Of lost and quarantined workers. May be null.
};

class Dispatcher {
 public:
  Dispatcher(DispatchRules rules, WorkloadShelf& shelf);

  // It is let go of once it is over.
  void Add(Campaign& campaign);
  const std::vector<Campaign*>& campaigns() const { return campaigns_; }

  // A turn is a Tick, any calls of proto/coordinator.proto, and these four steps.
  void Tick(double seconds) { roster_.Tick(seconds); }
  absl::StatusOr<proto::JoinReply> Join(const proto::JoinRequest& request);
  void TakeLeases(const proto::TakeLeasesRequest& request,
                  Responder<proto::TakeLeasesReply> respond);
  void Report(const proto::ReportRequest& request, Responder<proto::ReportReply> respond);
  void Leave(const proto::LeaveRequest& request);

  // One sync for each campaign makes the turn's results durable, and then their workers hear back.
  void Acknowledge();
  // What time alone brings: budgets, silent workers, and the campaigns' links. Now and then will
  // do.
  void Sweep();
  // Lets the searches act on their news, and closes those that have ended.
  void AdvanceSearches();
  // Gives work to those who wait for it and may now get some.
  void Feed();

  // Whether the next turn has something to do without any call.
  bool busy() const { return !hungry_.empty() || !stirred_.empty(); }
  int workers() const { return static_cast<int>(roster_.workers().size()); }
  // Those that were believed, and passed tests. A worker that only gets quarantined adds none.
  uint64_t reports() const { return reports_; }
  std::vector<proto::WorkerStatus> WorkerStatuses() const;

  // From now on, each worker that calls is told that no more work will come.
  void Dismiss();
  // Fails the calls that wait.
  void Close(const absl::Status& why);

 private:
  struct Receipt {
    Campaign* campaign;
    bool logged;
    Responder<proto::ReportReply> respond;
  };

  // In dispatcher.cc: comings and goings.
  void Tell(const std::string& line) const;
  void EndPoll(Worker& worker, proto::TakeLeasesReply reply = {});
  void Remove(Worker& worker, const absl::Status& why);
  void Lose(Worker& worker);
  void RenewRound(Site& site);
  void Retire(Site& site);
  void Wake(const WorkerSet& workers);

  // In dispatcher_feeding.cc.
  void DraftSideBySide();
  void FeedOne(Worker& worker);
  bool StaysPut(const Worker& worker) const;
  bool Relocate(Worker& worker);
  bool Move(Worker& worker, const Vacancy& vacancy);
  bool SendAwayIfOfNoUse(Worker& worker);
  absl::Status Fill(Worker& worker, proto::TakeLeasesReply& reply);
  absl::Status Examine(Worker& worker, proto::TakeLeasesReply& reply);
  absl::Status Hand(OpenLease& lease, Worker& worker, proto::TakeLeasesReply& reply);

  // In dispatcher_vetting.cc: what a report is worth.
  bool Doubts(const Worker& worker, const OpenLease& lease,
              const proto::ReportRequest& report) const;
  void Believe(OpenLease& lease, Worker& worker, proto::ReportRequest report);
  void Vindicate(Worker& worker);
  bool MustBeTested(const Worker& worker);
  void Test(Worker& worker, Site& site, proto::TakeLeasesReply& reply);
  void JudgeTest(Worker& worker, const proto::ReportRequest& report);
  void Quarantine(Worker& worker, const std::string& why);
  void GiveUpIfNoneCanLoad(Site& site);
  void Condemn(OpenLease& killer);

  const DispatchRules rules_;
  WorkloadShelf& shelf_;
  Roster roster_;
  KnownGoodKernels known_good_;
  ThreadTeam drafters_;
  std::vector<Campaign*> campaigns_;
  std::deque<proto::WorkerStatus> quarantined_;  // The latest.
  uint64_t reports_ = 0;
  bool dismissed_ = false;

  // Within a turn.
  std::vector<Receipt> receipts_;
  std::set<Campaign*> uncommitted_;
  std::set<Site*> stirred_;
  WorkerSet hungry_;
  std::set<std::string> idle_models_;  // No vacancy was found for them.
};

proto::WorkerStatus StatusOfWorker(const Worker& worker);

}  // namespace landrace
