// Who is alive, who works where, and who holds which lease. It keeps the two sides of each of those
// links in step, and decides nothing else but which candidates kill their workers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "coordinator/site.h"

namespace landrace {

class Roster {
 public:
  explicit Roster(double lease_seconds);

  double now() const { return now_; }
  void Tick(double seconds) { now_ += seconds; }

  Worker& Enrol(const proto::JoinRequest& request);
  Worker* FindWorker(const std::string& id);
  const WorkerSet& workers() const { return by_seniority_; }
  // Whether any worker has a target other than this.
  bool HasOtherTarget(proto::Target target) const;
  bool HasExpired(const Worker& worker) const { return now_ - worker.heard > lease_seconds_; }
  // Null takes it off its site. It keeps its leases.
  void Assign(Worker& worker, Site* site);
  // Gives its time since the last call to the task that it has been working on.
  void Charge(Worker& worker);
  // Frees its leases, and those whose failure it has reported but not been believed.
  void Remove(Worker& worker);
  // The same, for one that has fallen silent: its leases become suspects. Gives the one that has
  // now killed too many workers, if any.
  OpenLease* Lose(Worker& worker);

  OpenLease& Add(Site& site, std::optional<Job> job);
  OpenLease* FindLease(uint64_t id);
  // Whether this coordinator has ever issued it.
  bool Issued(uint64_t lease) const { return lease >= epoch_ && lease < next_lease_; }
  void Grant(OpenLease& lease, Worker& worker);
  void Doubt(OpenLease& lease, Worker& worker, const proto::ReportRequest& report);
  // Offers it to others again. A test is closed instead.
  void Free(OpenLease& lease);
  void Close(OpenLease& lease);
  // Renews the leases that the worker says it holds, and frees those that never reached it.
  void Renew(Worker& worker, const std::vector<uint64_t>& held);
  // Closes the site's leases, and gives those who held any.
  WorkerSet CancelAll(Site& site);
  // For a site that is about to go.
  void Vacate(Site& site);

 private:
  void Detach(OpenLease& lease);

  const double lease_seconds_;
  const uint64_t epoch_;  // Ids start from it, which tells them from an earlier coordinator's.
  double now_ = 0;
  uint64_t next_lease_;
  uint64_t joined_ = 0;
  uint64_t losses_ = 0;  // Of workers that were not alone with a suspect.
  std::unordered_map<std::string, Worker> workers_;
  WorkerSet by_seniority_;
  std::map<proto::Target, int> by_target_;
  std::unordered_map<uint64_t, OpenLease> leases_;
};

}  // namespace landrace
