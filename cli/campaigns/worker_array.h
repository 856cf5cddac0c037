// A run's workers as a Slurm job array. Slurm places and restarts them; this only watches.
#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <string>
#include <vector>

#include "archive/store.h"
#include "cli/campaigns/slurm_jobs.h"

namespace landrace {

class WorkerArray {
 public:
  // `arguments` follow `landrace` in each job.
  WorkerArray(const Store& store, std::vector<std::string> arguments);

  // Submits the array, unless an earlier coordinator's is still there. Gives its id.
  absl::StatusOr<std::string> Start(const std::string& after = "");
  // Tells of changes, and replaces an array that has ended; it fails if several bring no result.
  absl::Status Tend();
  void Cancel() const;

 private:
  absl::StatusOr<std::string> Submit(const std::string& after);
  absl::Status Review(const std::vector<SlurmJob>& jobs);

  const Store& store_;
  const std::vector<std::string> arguments_;
  std::future<absl::StatusOr<std::vector<SlurmJob>>> poll_;
  std::chrono::steady_clock::time_point last_poll_;
  std::chrono::seconds pause_{1};
  std::string told_;
  int64_t evaluations_ = -1;  // When the last array was submitted.
  int fruitless_ = 0;
};

}  // namespace landrace
