// The rules for sampling and for tolerance, on made-up figures.
#include <gtest/gtest.h>

#include <limits>
#include <numeric>
#include <random>

#include "workers/oracle/tolerance.h"
#include "workers/timing/sampling.h"

namespace landrace {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

// The last of `times` repeats, with a little noise.
std::pair<int, proto::Timing> SampleMadeUp(double rival_ms, const std::vector<double>& times) {
  Sampler sampler(rival_ms, 10);
  size_t taken = 0;
  for (; !sampler.Done(); ++taken) {
    sampler.Add(times[std::min(taken, times.size() - 1)] *
                (1 + 0.01 * static_cast<double>(taken % 3)));
  }
  return {taken, sampler.Result()};
}

TEST(SamplingTest, TheCloserToTheLeaderTheMoreSamples) {
  EXPECT_EQ(SampleMadeUp(0.1, {50}).first, 1);
  EXPECT_EQ(SampleMadeUp(0.1, {0.2}).first, 3);
  EXPECT_EQ(SampleMadeUp(0.1, {0.12}).first, 7);
  EXPECT_EQ(SampleMadeUp(0.1, {0.1}).first, 31);
}

TEST(SamplingTest, ASlowKernelsSamplesAreBoundedInTime) {
  EXPECT_EQ(SampleMadeUp(kEndless, {5}).first, 5);
  EXPECT_EQ(SampleMadeUp(kEndless, {50}).first, 3);
  EXPECT_EQ(SampleMadeUp(kEndless, {150}).first, 1);
  EXPECT_EQ(FixedSampleCount(0.01, 150, 101), 101);
  EXPECT_EQ(FixedSampleCount(50, 150, 101), 7);
  EXPECT_EQ(FixedSampleCount(5000, 150, 101), 3);
}

TEST(SamplingTest, SamplesAreDroppedWhileTimesStillFall) {
  const proto::Timing timing = SampleMadeUp(0.1, {0.5, 0.2, 0.1}).second;
  EXPECT_EQ(timing.samples(), 31);
  EXPECT_LT(timing.high_ms(), 0.11);
}

TEST(SamplingTest, TheIntervalHoldsTheTrueMedianNineteenTimesInTwenty) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> time(0, 1);
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> samples(31);
    for (double& sample : samples) sample = time(random);
    const proto::Timing timing = MedianTiming(samples);
    held += timing.low_ms() <= 1 && 1 <= timing.high_ms() ? 1 : 0;
  }
  EXPECT_GE(held, 1900);
  EXPECT_LE(held, 1970);
}

Errors ErrorsOf(double l2, double worst) {
  return {.error_norm = l2, .expected_norm = 1, .worst = worst, .coarse = worst};
}

TEST(ToleranceTest, BothBoundsOfTheClassMustHold) {
  const Allowance f32(DType::kF32, false, {}, 100);
  EXPECT_TRUE(f32.Accepts(ErrorsOf(9e-6, 9e-5)));
  EXPECT_TRUE(f32.Accepts(Errors()));
  EXPECT_TRUE(f32.Rejects(ErrorsOf(2e-5, 9e-5)));
  EXPECT_TRUE(f32.Rejects(ErrorsOf(9e-6, 2e-4)));
  EXPECT_TRUE(f32.Rejects(ErrorsOf(std::numeric_limits<double>::quiet_NaN(), 0)));
  EXPECT_TRUE(Allowance(DType::kF32, true, {}, 100).Accepts(ErrorsOf(1e-3, 9e-3)));
  EXPECT_TRUE(Allowance(DType::kI32, true, {1, 1}, 100).Rejects(ErrorsOf(0, 1e-300)));
}

TEST(ToleranceTest, ABoundWidensToFourTimesThePlainErrorUntilItSaysNothing) {
  Allowance allowance(DType::kF32, false, {}, 100);
  allowance.Widen(ErrorsOf(1e-3, 1e-2));
  EXPECT_TRUE(allowance.Accepts(ErrorsOf(3.9e-3, 3.9e-2)));
  EXPECT_TRUE(allowance.Rejects(ErrorsOf(4.1e-3, 3.9e-2)));
  allowance.Widen(ErrorsOf(1e-3, 0.1));
  EXPECT_FALSE(allowance.Accepts(ErrorsOf(1e-3, 0.1)));
  EXPECT_FALSE(allowance.Rejects(ErrorsOf(1e-3, 5)));
  EXPECT_TRUE(allowance.Rejects(ErrorsOf(1e-2, 5)));
  allowance.Widen(ErrorsOf(0, kEndless));
  EXPECT_FALSE(allowance.Rejects(ErrorsOf(1e-2, 5)));
}

TEST(ToleranceTest, WideningEndsEarlyOnlyWhereNoVerdictAndNoNoiseCanComeOfIt) {
  const auto hopeless = [](const Errors& plain, const Errors& kernel) {
    Allowance allowance(DType::kF32, false, {}, 100);
    allowance.Widen(plain);
    return allowance.IsHopeless(kernel);
  };
  const Errors far_off{.error_norm = 1, .expected_norm = 1, .worst = 1, .coarse = 1};
  const Errors one_element{.error_norm = 1e-3, .expected_norm = 1, .worst = 1, .coarse = 1};
  const Errors near{.error_norm = 1e-4, .expected_norm = 1, .worst = 1e-4, .coarse = 1e-4};
  const Errors noise{.error_norm = 50, .expected_norm = 1, .worst = 50, .coarse = 50};
  const Errors minute{.error_norm = 1e-7, .expected_norm = 1e-7, .worst = 1, .coarse = 1};
  EXPECT_TRUE(hopeless(far_off, far_off));
  EXPECT_TRUE(hopeless(one_element, one_element));
  EXPECT_FALSE(hopeless(one_element, far_off));
  EXPECT_FALSE(hopeless(near, far_off));
  EXPECT_FALSE(hopeless(noise, noise));
  EXPECT_FALSE(hopeless(minute, minute));
}

TEST(ToleranceTest, RowsThatGiveNoScaleAreJudgedAgainstTheWholeTensor) {
  const auto errors = [](double by_row, double coarse) {
    return Errors{.expected_norm = 1, .worst = by_row, .coarse = coarse};
  };
  Allowance allowance(DType::kF32, false, {}, 100);
  allowance.Widen(errors(1e-4, 1e-7));
  EXPECT_TRUE(allowance.Rejects(errors(1e-3, 1e-7)));
  allowance.Widen(errors(kEndless, 1e-7));
  EXPECT_TRUE(allowance.Accepts(errors(kEndless, 9e-5)));
  EXPECT_TRUE(allowance.Rejects(errors(1, 2e-4)));
}

TEST(ToleranceTest, ATasksTighterBoundHoldsOnWellConditionedInputs) {
  Allowance allowance(DType::kF32, false, {.l2 = 1e-9}, 100);
  allowance.Widen(ErrorsOf(1e-7, 1e-7));
  EXPECT_TRUE(allowance.Rejects(ErrorsOf(1e-7, 1e-7)));
}

}  // namespace
}  // namespace landrace
