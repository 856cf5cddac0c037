// Who holds which piece of work, and who is still alive. Pure: callers bring the time and the lock.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "proto/coordinator.pb.h"

namespace landrace {

using Instant = std::chrono::steady_clock::time_point;
using Seconds = std::chrono::duration<double>;

// What a lease is for.
struct Job {
  int task = 0;
  int64_t candidate = 0;
  proto::Purpose purpose = proto::PURPOSE_SEARCH;
};

class LeaseTable {
 public:
  // Ids start from `epoch`, which tells them from those of an earlier coordinator.
  LeaseTable(uint64_t epoch, Seconds timeout);

  std::string Join(const std::string& card, Instant now);
  bool Knows(const std::string& worker) const { return workers_.contains(worker); }
  std::string CardOf(const std::string& worker) const;
  void Leave(const std::string& worker);

  // Renews the leases that a known worker says it holds. Returns those that it should give up.
  std::vector<uint64_t> Heartbeat(const std::string& worker, const std::vector<uint64_t>& held,
                                  Instant now);
  // Up to `count` of the oldest leases that nobody holds, for a known worker.
  std::vector<proto::Lease> Take(const std::string& worker, int count, Instant now);
  // Forgets silent workers, and frees the leases that nobody has renewed.
  void Expire(Instant now);

  void Add(const Job& job, proto::Lease lease);
  // The job of an open lease, which is then closed, whoever holds it. So each counts once.
  std::optional<Job> Close(uint64_t lease);
  void CancelAll();

  bool Issued(uint64_t lease) const { return lease >= epoch_ && lease < next_lease_; }
  int open() const { return static_cast<int>(leases_.size()); }
  int unheld() const { return static_cast<int>(unheld_.size()); }
  int workers() const { return static_cast<int>(workers_.size()); }
  int WorkersHeardSince(Instant since) const;

 private:
  struct Entry {
    Job job;
    proto::Lease lease;
    std::string holder;
    Instant renewed;
  };
  struct Worker {
    std::string card;
    Instant heard;
  };

  uint64_t epoch_;
  Seconds timeout_;
  uint64_t next_lease_;
  uint64_t joined_ = 0;
  std::map<std::string, Worker> workers_;
  std::map<uint64_t, Entry> leases_;
  std::set<uint64_t> unheld_;
};

}  // namespace landrace
