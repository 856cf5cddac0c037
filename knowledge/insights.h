// Insights: attempts summed by technique and situation, and what the sums say. Pure.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/knowledge.pb.h"

namespace landrace {

// One attempt, read forward or in reverse.
struct Observation {
  const proto::Attempt* attempt = nullptr;
  bool reversed = false;
  uint64_t insight = 0;
  uint64_t situation = 0;
};

// None, one or two. They point into the attempt.
std::vector<Observation> ObservationsOf(const proto::Attempt& attempt);

// The same observations in any order give the same insight.
void Observe(const Observation& observation, proto::Insight& insight);

constexpr double kGainUnit = 1e-4;  // In which gains are stored.

// Evidence, added up over some devices. Gains are logarithms of speed-ups.
struct Tally {
  int64_t attempts = 0;
  int64_t failures = 0;
  int64_t timed = 0;
  double gain_sum = 0;
  double gain_squares = 0;

  // Of an Evidence, or of its skim.
  template <typename Evidence>
  static Tally Of(const Evidence& evidence) {
    return {evidence.attempts(), evidence.failures(), evidence.timed(),
            static_cast<double>(evidence.gain_sum()) * kGainUnit,
            static_cast<double>(evidence.gain_squares()) * kGainUnit * kGainUnit};
  }
  void Add(const Tally& other);

  double MeanGain() const;
  double Spread() const;
  // Half the width of a 95% interval for the mean. It is wide for few attempts, however alike.
  double Margin() const;
  double FailureRate() const;
};

// Over all of its devices.
Tally TallyOf(const proto::Insight& insight);

// As in "softmax over long rows (...) of bf16, when the kernel is bound by latency".
std::string WhenText(const proto::Insight& insight);
// The part of that after the situation. It may be empty.
std::string StateText(proto::Bottleneck bottleneck, bool cpu);

}  // namespace landrace
