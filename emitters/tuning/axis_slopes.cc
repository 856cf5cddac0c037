#include "emitters/tuning/axis_slopes.h"

#include <algorithm>

namespace landrace::tuning {

void AxisSlopes::Add(const std::vector<double>& heights, const std::vector<int>& levels) {
  ++count_;
  levels_.resize(levels.size());
  params_.resize(heights.size());
  for (size_t axis = 0; axis < levels.size(); ++axis) levels_[axis] += levels[axis];
  for (size_t i = 0; i < heights.size(); ++i) {
    Sums& sums = params_[i];
    sums.heights += heights[i];
    sums.squares += heights[i] * heights[i];
    sums.products.resize(levels.size());
    for (size_t axis = 0; axis < levels.size(); ++axis) {
      sums.products[axis] += heights[i] * levels[axis];
    }
  }
}

// Each slope is a ridge regression, so a few results give only a slight lean.
std::vector<double> AxisSlopes::Lean(const Gradient& gradient) const {
  constexpr double kRidge = 1;
  std::vector<double> lean;
  for (const Sums& sums : params_) {
    const double mean = sums.heights / count_;
    double along = 0;
    for (size_t axis = 0; axis < std::min(gradient.size(), levels_.size()); ++axis) {
      along += gradient[axis] * (sums.products[axis] - mean * levels_[axis]);
    }
    lean.push_back(std::clamp(along / (sums.squares - mean * sums.heights + kRidge), -1.0, 1.0));
  }
  return lean;
}

}  // namespace landrace::tuning
