// How many times to time a kernel, and what the samples say. Pure.
#pragma once

#include <vector>

#include "proto/evaluation.pb.h"

namespace landrace {

constexpr int kFewestForInterval = 6;

// The median, with a 95% interval from order statistics. For too few samples that is their range.
proto::Timing MedianTiming(std::vector<double> samples);

// Takes samples until more would not change what the search does with the kernel.
class Sampler {
 public:
  // `rival_ms` is the time to beat, or infinity. `budget_ms` is what a contender's samples may
  // add up to; a slow kernel overruns it, to get a few.
  Sampler(double rival_ms, double budget_ms) : rival_ms_(rival_ms), budget_ms_(budget_ms) {}

  void Add(double ms);
  bool Done() const;
  proto::Timing Result() const { return MedianTiming(samples_); }

 private:
  double rival_ms_;
  double budget_ms_;
  double spent_ms_ = 0;
  int warm_ups_ = 0;
  std::vector<double> samples_;
};

// The size of a measurement that is fixed beforehand, for a kernel that takes about `ms`.
int FixedSampleCount(double ms, double budget_ms, int most);

}  // namespace landrace
