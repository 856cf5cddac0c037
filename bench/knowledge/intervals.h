// Student's 95% intervals, from two or more independent values.
#pragma once

#include <vector>

namespace landrace {

struct MeanInterval {
  double mean = 0;
  double low = 0;
  double high = 0;
};

MeanInterval ArithmeticMeanOf(const std::vector<double>& values);
// For values above 0.
MeanInterval GeometricMeanOf(const std::vector<double>& values);

}  // namespace landrace
