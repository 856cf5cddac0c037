// How each task of a run got on, read from its log.
#pragma once

#include <cstdint>
#include <vector>

#include "archive/store.h"

namespace landrace {

// All since the task began.
struct Milestone {
  int64_t evaluations = 0;
  double search_seconds = 0;
  double device_seconds = 0;
  double usd = 0;
  int64_t tokens = 0;
  int64_t unpriced_calls = 0;
  double best_ms = 0;  // Of a kernel that has passed every input family; 0 without one.
  int cells = 0;
  double qd_score = 0;  // The sum of each cell's best speed-up.
};

// The measure that all runs of one task are put to.
struct Yardstick {
  Descriptors descriptors;
  double baseline_ms = 0;  // 0 to take each kernel against its own run's baseline.
};

// For each task, a milestone at each gain, and one at the end. A kernel that was later found to be
// wrong never counts.
absl::StatusOr<std::vector<std::vector<Milestone>>> ReadTrajectories(
    const Store& store, const std::vector<Yardstick>& yardsticks);

}  // namespace landrace
