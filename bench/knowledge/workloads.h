// The tasks of a benchmark: reading them, and working through them side by side.
#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <string>
#include <vector>

#include "bench/knowledge/recorded_device.h"

namespace landrace {

// Commas part the files, and in each a line of three dashes parts the tasks. `only` names the tasks
// to keep, with commas between them, or is empty for all.
absl::StatusOr<std::deque<Workload>> ReadWorkloads(const std::string& files,
                                                   const proto::Device& device,
                                                   const std::string& only = "");

// Does `job` for each workload, `count` at a time.
template <typename Result, typename Job>
absl::StatusOr<std::vector<Result>> InLanes(RecordedDevice& device,
                                            const std::deque<Workload>& workloads, Job job,
                                            int count = kBenchLanes) {
  std::vector<Result> results(workloads.size());
  std::atomic<size_t> next = 0;
  const auto serve = [&](int lane) -> absl::Status {
    for (size_t k = next++; k < workloads.size(); k = next++) {
      device.Assign(workloads[k], lane % kBenchLanes);
      LR_ASSIGN_OR_RETURN(results[k], job(workloads[k]));
    }
    return absl::OkStatus();
  };
  std::vector<std::future<absl::Status>> lanes;
  for (int lane = 0; lane < count; ++lane)
    lanes.push_back(std::async(std::launch::async, serve, lane));
  for (std::future<absl::Status>& lane : lanes) LR_RETURN_IF_ERROR(lane.get());
  return results;
}

}  // namespace landrace
