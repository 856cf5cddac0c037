#include "workers/timing/comparison.h"

#include <algorithm>

#include "workers/timing/sampling.h"

namespace landrace {
namespace {

// The rival's time over the kernel's, in the fields of a time.
proto::Timing MedianRatio(const std::vector<Round>& rounds) {
  std::vector<double> ratios;
  ratios.reserve(rounds.size());
  for (const Round& round : rounds) {
    ratios.push_back(round.rival_ms / MedianTiming(round.own_ms).ms());
  }
  return MedianTiming(ratios);
}

// Two loads of one kernel lie at other addresses, and can differ by this much in every round.
double LeastRealGain(double ms, bool on_cpu) {
  constexpr double kTwoTimerTicksMs = 64e-6;
  return on_cpu ? 0.02 : std::max(0.005, kTwoTimerTicksMs / ms);
}

}  // namespace

proto::Timing OwnTiming(const std::vector<Round>& rounds) {
  std::vector<double> samples;
  for (const Round& round : rounds) {
    samples.insert(samples.end(), round.own_ms.begin(), round.own_ms.end());
  }
  return MedianTiming(samples);
}

proto::Timing RivalTiming(const std::vector<Round>& rounds) {
  std::vector<double> samples;
  samples.reserve(rounds.size());
  for (const Round& round : rounds) samples.push_back(round.rival_ms);
  return MedianTiming(samples);
}

proto::Comparison Compare(const std::vector<Round>& rounds, bool on_cpu) {
  const proto::Timing ratio = MedianRatio(rounds);
  const double own_ms = OwnTiming(rounds).ms();
  proto::Comparison comparison;
  comparison.set_speedup(RivalTiming(rounds).ms() / own_ms);
  comparison.set_low(std::min(ratio.low_ms(), comparison.speedup()));
  comparison.set_high(std::max(ratio.high_ms(), comparison.speedup()));
  comparison.set_pairs(ratio.samples());
  comparison.set_faster(ratio.samples() >= kFewestForInterval
                            ? comparison.low() > 1 + LeastRealGain(own_ms, on_cpu)
                            : ratio.samples() >= kFewestRounds &&
                                  comparison.low() > kOutclassing / 2);
  return comparison;
}

proto::Timing ChallengerTiming(const std::vector<Round>& rounds, double record_ms) {
  const proto::Timing ratio = MedianRatio(rounds);
  proto::Timing timing = OwnTiming(rounds);
  if (ratio.low_ms() > 1 || timing.ms() > record_ms) return timing;
  const double ms = record_ms / ratio.ms();
  const double reach = std::max(record_ms / ratio.low_ms() - ms, ms - record_ms / ratio.high_ms());
  timing.set_ms(ms);
  timing.set_low_ms(std::max(ms - reach, 0.0));
  timing.set_high_ms(ms + reach);
  return timing;
}

}  // namespace landrace
