#include "bench/knowledge/intervals.h"

#include <array>
#include <cmath>
#include <numeric>

namespace landrace {
namespace {

// The 97.5th percentile of Student's distribution.
double StudentQuantile(size_t freedom) {
  constexpr std::array kExact = {12.7062, 4.3027, 3.1824, 2.7764, 2.5706,
                                 2.4469,  2.3646, 2.3060, 2.2622, 2.2281};
  if (freedom <= kExact.size()) return kExact.at(freedom - 1);
  // Fisher's expansion about the normal quantile, which from here on is right to 0.0002.
  const double inverse = 1.0 / static_cast<double>(freedom);
  return 1.95996 + inverse * (2.37227 + inverse * (2.82250 + inverse * 2.55585));
}

}  // namespace

MeanInterval ArithmeticMeanOf(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double margin =
      StudentQuantile(values.size() - 1) * std::sqrt(squares / (count - 1) / count);
  return {mean, mean - margin, mean + margin};
}

MeanInterval GeometricMeanOf(const std::vector<double>& values) {
  std::vector<double> logarithms;
  for (const double value : values) logarithms.push_back(std::log(value));
  const MeanInterval mean = ArithmeticMeanOf(logarithms);
  return {std::exp(mean.mean), std::exp(mean.low), std::exp(mean.high)};
}

}  // namespace landrace
