// The Slurm jobs that a run's folder has on record.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "task/status.h"

namespace landrace {

enum class SlurmRole { kCoordinator, kWorkers };

struct SlurmJob {
  SlurmRole role = SlurmRole::kWorkers;
  std::string id;     // "12", or "13_0" in an array.
  std::string state;  // As squeue says it: "PENDING", "RUNNING".
};

// Those that are queued or running. For a run that never used Slurm, these two do not call it.
absl::StatusOr<std::vector<SlurmJob>> LiveSlurmJobs(const std::filesystem::path& run);
// Cancels the coordinator's job and the workers', and gives how many there were.
absl::StatusOr<int> CancelSlurmJobs(const std::filesystem::path& run);
absl::Status CancelSlurmRole(const std::filesystem::path& run, SlurmRole role);

}  // namespace landrace
