// The values at which a graph's comparisons tell `<` from `<=`. Pure.
#pragma once

#include <optional>
#include <vector>

#include "task/task.h"

namespace landrace {

// What the graph compares a tensor input with: a constant, or else a scalar input.
struct Threshold {
  size_t input = 0;
  Scalar constant;
  std::optional<size_t> scalar_input;

  bool operator==(const Threshold&) const = default;
};

// Each once, in the graph's order. Those that the family "ties" hits are left out.
std::vector<Threshold> FindThresholds(const Task& task);

}  // namespace landrace
