#include "workers/timing/sampling.h"

#include <algorithm>
#include <cmath>

namespace landrace {

proto::Timing MedianTiming(std::vector<double> samples) {
  proto::Timing timing;
  const size_t n = samples.size();
  if (n == 0) return timing;
  std::sort(samples.begin(), samples.end());
  // The count of samples below the true median is binomial. Trim while its tail is within 2.5%.
  size_t trimmed = 0;
  double term = std::pow(0.5, n);
  for (double tail = term;; ++trimmed) {
    term *= static_cast<double>(n - trimmed) / static_cast<double>(trimmed + 1);
    tail += term;
    if (tail > 0.025) break;
  }
  timing.set_ms((samples[(n - 1) / 2] + samples[n / 2]) / 2);
  timing.set_low_ms(samples[trimmed]);
  timing.set_high_ms(samples[n - 1 - trimmed]);
  timing.set_samples(static_cast<int>(n));
  return timing;
}

void Sampler::Add(double ms) {
  constexpr int kMostWarmUps = 3;
  spent_ms_ += ms;
  // While times still fall, the earlier one was a warm-up.
  if (samples_.size() == 1 && warm_ups_ < kMostWarmUps && samples_[0] > 1.05 * ms) {
    samples_.clear();
    ++warm_ups_;
  }
  samples_.push_back(ms);
}

bool Sampler::Done() const {
  const size_t n = samples_.size();
  if (n == 0) return false;
  const proto::Timing timing = Result();
  const bool over_budget = spent_ms_ > budget_ms_;
  if (timing.low_ms() > 1.5 * rival_ms_) return n >= 3 || over_budget;
  if (timing.low_ms() > 1.1 * rival_ms_) return n >= 7 || (n >= 3 && over_budget);
  const bool precise = timing.high_ms() - timing.low_ms() < 0.005 * timing.ms();
  return n >= 31 || (n >= 11 && precise) || (n >= 5 && over_budget) ||
         (n >= 3 && spent_ms_ > 10 * budget_ms_) || timing.ms() > 10 * budget_ms_;
}

int FixedSampleCount(double ms, double budget_ms, int most) {
  const double least = ms > 2 * budget_ms ? 3 : 7;
  return static_cast<int>(std::clamp<double>(budget_ms / ms, least, most));
}

}  // namespace landrace
