// The workloads that workers can fetch, by hash. Safe from any thread.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "coordinator/site.h"

namespace landrace {

class WorkloadShelf {
 public:
  std::shared_ptr<const ShelvedWorkload> Put(const proto::Workload& workload);

  absl::StatusOr<proto::Workload> Whole(const proto::GetWorkloadRequest& request) const;
  absl::StatusOr<proto::WorkloadChunk> Chunk(const proto::GetWorkloadRequest& request) const;

 private:
  absl::StatusOr<std::shared_ptr<const ShelvedWorkload>> Find(const std::string& key) const;

  mutable std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const ShelvedWorkload>> workloads_;
};

}  // namespace landrace
