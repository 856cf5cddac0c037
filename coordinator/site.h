// The fleet as the coordinator sees it: workers, the sites where they work, and their leases.
// Times are seconds on the coordinator's clock, which stands still while its process does.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/task_search.h"
#include "proto/coordinator.pb.h"

namespace landrace {

class Campaign;
struct Worker;

// Ends a call. It is called exactly once.
template <typename Reply>
using Responder = std::function<void(absl::StatusOr<Reply>)>;

// A workload's bytes, which workers can fetch for as long as anyone holds them.
struct ShelvedWorkload {
  std::string key;
  std::string bytes;
};

// Orders workers by when they joined, and not by where they lie in memory.
struct BySeniority {
  bool operator()(const Worker* one, const Worker* other) const;
};
using WorkerSet = std::set<Worker*, BySeniority>;

// A task that is being searched.
struct Site {
  Site(Campaign& owner, int task, const SearchSupplies& supplies, Task definition)
      : campaign(owner), index(task), search(supplies, task, std::move(definition)) {}

  Campaign& campaign;
  const int index;
  TaskSearch search;
  std::string model;
  int64_t on_file = 0;  // The candidate in the best file.

  uint64_t round = 0;   // Of the search, to which the leases belong.
  uint64_t anchor = 0;  // The hash of the workload's.
  std::shared_ptr<const ShelvedWorkload> workload;
  WorkerSet crew;  // Those that get their next leases here.
  std::set<uint64_t> leases;
  std::set<uint64_t> unheld;
  std::set<uint64_t> suspects;   // Unheld too, since their worker was lost. Each runs alone.
  Worker* examiner = nullptr;    // The one of the crew that takes those.
  std::set<std::string> barred;  // Sound workers that cannot load the workload.
  std::string trouble;           // What the last of them said.
};

struct OpenLease {
  uint64_t id = 0;
  Site* site = nullptr;
  std::optional<Job> job;  // None for a test of the worker.
  Worker* holder = nullptr;
  double renewed = 0;

  // A failure that waits for its worker to prove sound. Nobody holds the lease meanwhile.
  Worker* doubted = nullptr;
  proto::ReportRequest report;

  // Of the workers that were lost while they held it alone.
  int deaths = 0;
  int strikes = 0;            // Those that nothing else explains.
  uint64_t other_losses = 0;  // The fleet's count, when this lease last lost its worker.
};

// A call of TakeLeases that waits for work.
struct Poll {
  int count = 0;
  std::vector<uint64_t> held;
  double deadline = 0;
  Responder<proto::TakeLeasesReply> respond;
};

struct Worker {
  uint64_t number = 0;
  std::string id;
  proto::JoinRequest self;
  std::string model;
  double heard = 0;
  std::optional<Poll> poll;
  std::set<uint64_t> held;
  int64_t results = 0;

  Site* site = nullptr;
  double placed = 0;
  double reviewed = 0;
  double fed = 0;
  const Site* warm = nullptr;  // Where it last got as far as a result, so it has those tensors.
  double setup_seconds = 0;    // Until its first result there.
  double charged = 0;

  std::set<uint64_t> doubts;
  uint64_t test = 0;  // The lease that tests it.
  int failed_tests = 0;
  int barred_from = 0;      // Sites.
  uint64_t alone_with = 0;  // A suspect.
};

inline bool BySeniority::operator()(const Worker* one, const Worker* other) const {
  return one->number < other->number;
}

}  // namespace landrace
