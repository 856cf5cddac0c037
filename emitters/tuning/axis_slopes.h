// Learns which way each param moves a kernel on the archive's axes, as no header says so.
#pragma once

#include <vector>

#include "archive/gradients.h"

namespace landrace::tuning {

class AxisSlopes {
 public:
  // A height from 0 to 1 for each param, and the kernel's level on each axis.
  void Add(const std::vector<double>& heights, const std::vector<int>& levels);

  // For each param, from -1 to 1: how far raising it goes along the gradient.
  std::vector<double> Lean(const Gradient& gradient) const;

 private:
  struct Sums {
    double heights = 0;
    double squares = 0;
    std::vector<double> products;  // With each axis's level.
  };

  int count_ = 0;
  std::vector<double> levels_;  // Summed.
  std::vector<Sums> params_;
};

}  // namespace landrace::tuning
