// One search by the product's emitters, archive and bandit, fed by a recorded device.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "archive/run_state.h"
#include "bench/knowledge/recorded_device.h"
#include "knowledge/advice.h"
#include "knowledge/lessons.h"

namespace landrace {

struct BenchedSearch {
  RunState run;
  std::vector<proto::Proposal> proposals;

  const TaskState& state() const { return run.tasks()[0]; }
  // Up to the first correct kernel that takes no longer, the plain program included.
  std::optional<int> EvaluationsToReach(double ms) const;
  absl::StatusOr<Lessons> Teach(const Task& task) const;
};

struct SearchPlan {
  const Advice* advice = nullptr;  // Null for a cold search.
  uint64_t seed = 0;
  int evaluations = 0;
  double enough = 0;  // It stops at a kernel within this multiple of the best known time.
};

// It proposes as far ahead as a coordinator does for a worker with 16 cores, and takes the results
// in order, so that a seed repeats it.
absl::StatusOr<BenchedSearch> RunBenchedSearch(RecordedDevice& device, const Workload& workload,
                                               SearchPlan plan);

}  // namespace landrace
