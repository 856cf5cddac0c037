// The workloads that a worker has fetched, by hash. They outlast a restart of the coordinator.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "workers/fleet/coordinator_link.h"
#include "workers/station.h"

namespace landrace {

// Safe from any thread. One fetch goes on at a time, and those who want the same wait for it.
class WorkloadCache {
 public:
  explicit WorkloadCache(CoordinatorLink& link) : link_(link) {}

  // InvalidArgument is the workload's fault. NotFound means that it is no longer wanted.
  absl::StatusOr<std::shared_ptr<const Workload>> Get(const std::string& key);

 private:
  struct Kept {
    std::shared_ptr<const Workload> workload;
    size_t bytes = 0;
  };

  CoordinatorLink& link_;
  std::mutex mutex_;
  std::list<Kept> kept_;  // The last used first.
  size_t bytes_ = 0;
};

}  // namespace landrace
