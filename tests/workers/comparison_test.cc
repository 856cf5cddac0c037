// Paired comparisons and throttling, on made-up timings.
#include "workers/timing/comparison.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "workers/timing/throttling.h"

namespace landrace {
namespace {

// The device drifts by a tenth over the measurement, and a sample in twenty is disturbed.
std::vector<Round> DriftingRounds(double gain, int count, std::mt19937& random) {
  std::normal_distribution<double> noise(0, 0.01);
  std::bernoulli_distribution disturbed(0.05);
  std::vector<Round> rounds(count);
  for (int k = 0; k < count; ++k) {
    const auto sample = [&] {
      return (1 + 0.1 * k / count) * (1 + noise(random)) * (disturbed(random) ? 2 : 1);
    };
    rounds[k].rival_ms = gain * sample();
    rounds[k].own_ms = {sample()};
  }
  return rounds;
}

std::vector<Round> SteadyRounds(double own_ms, double rival_ms, int count = 7) {
  return std::vector<Round>(count, {rival_ms, {own_ms}});
}

TEST(Comparison, FindsASmallGainUnderALargerDriftAndInventsNone) {
  std::mt19937 random(1);
  int invented = 0;
  int found = 0;
  int held = 0;
  for (int trial = 0; trial < 400; ++trial) {
    invented += Compare(DriftingRounds(1, 101, random), false).faster() ? 1 : 0;
    const proto::Comparison gain = Compare(DriftingRounds(1.03, 101, random), false);
    found += gain.faster() ? 1 : 0;
    held += gain.low() <= 1.03 && 1.03 <= gain.high() ? 1 : 0;
  }
  EXPECT_LE(invented, 2);
  EXPECT_GE(found, 396);
  EXPECT_GE(held, 380);
}

TEST(Comparison, CallsNoGainRealThatPlacementOrTheTimerCouldExplain) {
  EXPECT_TRUE(Compare(SteadyRounds(1, 1.01), false).faster());
  EXPECT_FALSE(Compare(SteadyRounds(1, 1.004), false).faster());
  EXPECT_FALSE(Compare(SteadyRounds(1, 1.01), true).faster());
  EXPECT_FALSE(Compare(SteadyRounds(0.002, 0.002032), false).faster());
  EXPECT_FALSE(Compare(SteadyRounds(1, 2, 5), false).faster());
}

TEST(Comparison, TakesThreeRoundsAsProofOfAManifoldGainAlone) {
  EXPECT_TRUE(Compare(SteadyRounds(1, 5, 3), false).faster());
  EXPECT_FALSE(Compare(SteadyRounds(1, 3, 3), false).faster());
  EXPECT_FALSE(Compare(SteadyRounds(1, 50, 2), false).faster());
}

TEST(Comparison, PairsASlowRivalWithTheMedianOfTheSamplesBesideIt) {
  const std::vector<Round> rounds(7, {50, {1, 9, 2}});
  EXPECT_EQ(OwnTiming(rounds).samples(), 21);
  EXPECT_EQ(Compare(rounds, false).pairs(), 7);
  EXPECT_DOUBLE_EQ(Compare(rounds, false).low(), 25);
}

TEST(Challenger, DoesNotLeadJustBecauseTheDeviceSpedUp) {
  EXPECT_DOUBLE_EQ(ChallengerTiming(SteadyRounds(0.88, 0.8), 1).ms(), 1.1);
  EXPECT_DOUBLE_EQ(ChallengerTiming(SteadyRounds(0.9, 1), 1).ms(), 0.9);
  EXPECT_DOUBLE_EQ(ChallengerTiming(SteadyRounds(1.2, 1.5), 1).ms(), 1.2);
}

TEST(Challenger, KeepsTheRecordWithinItsIntervalUnlessThePairsPutItAhead) {
  std::vector<Round> rounds = SteadyRounds(0.79, 0.8);
  rounds[3].own_ms = {0.81};
  const proto::Timing timing = ChallengerTiming(rounds, 1);
  EXPECT_NEAR(timing.ms(), 0.79 / 0.8, 1e-12);
  EXPECT_GE(timing.high_ms(), 1);
  EXPECT_NEAR(timing.high_ms() - timing.ms(), timing.ms() - timing.low_ms(), 1e-12);
}

TEST(ThrottleWatch, FlagsADropOfTheClockUntilItIsTheUsualOne) {
  ThrottleWatch watch;
  for (int k = 0; k < 100; ++k) EXPECT_FALSE(watch.IsThrottled(k % 2 == 0 ? 1.98e9 : 1.9e9));
  EXPECT_FALSE(watch.IsThrottled(0));
  int flagged = 0;
  for (int k = 0; k < 100; ++k) flagged += watch.IsThrottled(1.4e9) ? 1 : 0;
  EXPECT_EQ(flagged, 31);
}

}  // namespace
}  // namespace landrace
