// The leases that a worker holds, on their way from the compilers to the device and back.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "proto/evaluation.pb.h"
#include "workers/station.h"

namespace landrace {

struct HeldLease {
  uint64_t id = 0;
  std::string workload_key;
  proto::Request request;
  // These belong to the thread that has taken the lease.
  std::shared_ptr<const Workload> workload;
  Compiled compiled;
  absl::StatusOr<proto::Result> outcome;
  std::atomic<bool> dropped = false;
};

// Safe from any thread. Once it is closed, every wait ends at once, with null.
class LeaseQueue {
 public:
  using Lease = std::shared_ptr<HeldLease>;
  enum class Stage {
    kUnfetched,
    kFetching,
    kWaiting,
    kCompiling,
    kCompiled,
    kMeasuring,
    kDone,
    kReporting
  };

  // A confirmation goes before the others.
  void Add(Lease lease, Stage stage);
  // Leases are reported in the order in which they are done.
  void Advance(const Lease& lease, Stage stage);
  void Drop(const std::function<bool(const HeldLease&)>& which);
  // Drops all that have not reached the device, and any that are added later.
  void Drain();
  void Close();

  Lease TakeToFetch() { return Take(Stage::kUnfetched, Stage::kFetching); }
  Lease TakeToCompile() { return Take(Stage::kWaiting, Stage::kCompiling); }
  Lease TakeToReport() { return Take(Stage::kDone, Stage::kReporting); }
  // The workload of the oldest lease that still needs the device, once it is fetched. `on_idle` is
  // called first if there is none for a second.
  std::shared_ptr<const Workload> AwaitWorkload(const std::function<void()>& on_idle);
  // The oldest compiled lease of that workload; null once another workload's turn has come.
  Lease TakeToMeasure(const Workload& workload);

  std::vector<uint64_t> Held();
  // How many more would bring those that await the device to `depth`, once there is room or the
  // time is up.
  int AwaitRoom(int depth, std::chrono::milliseconds longest);

 private:
  struct Entry {
    Lease lease;
    Stage stage;
  };

  Lease Take(Stage from, Stage to);
  const Entry* OldestUnmeasured() const;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Entry> entries_;
  bool draining_ = false;
  bool closed_ = false;
};

}  // namespace landrace
