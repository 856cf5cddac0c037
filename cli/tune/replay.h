// Runs the tuner over a recorded space, with no device.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "cli/tune/recorded_space.h"

namespace landrace::tuning {

struct Replay {
  uint64_t seed = 0;
  std::vector<Point> tried;      // In order.
  std::optional<Point> best;     // Of those tried, unless all failed.
  std::optional<Point> optimum;  // Of the whole space, unless all of it failed.
  std::optional<double> share;   // Of the optimum's performance, where objectives have a ratio.
};

// The tuner knows which points are legal, and the results of only those that it has tried.
Replay ReplaySearch(const RecordedSpace& recorded, int64_t evaluations, uint64_t seed);

}  // namespace landrace::tuning
