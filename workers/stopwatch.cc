#include "workers/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>
#include <utility>

#include "workers/timing/sampling.h"

namespace landrace {

int Stopwatch::TakeThrottledCount() { return std::exchange(throttled_, 0); }

absl::StatusOr<double> Stopwatch::Sample(const Contender& kernel) {
  constexpr int kMostRetries = 3;
  for (int retry = 0;; ++retry) {
    LR_ASSIGN_OR_RETURN(const double ms, trial_.Sample(kernel));
    if (!watch_.IsThrottled(device_.LastClockHz()) || retry == kMostRetries) return ms;
    ++throttled_;
    std::this_thread::sleep_for(std::chrono::milliseconds(1 << (2 * retry)));
  }
}

absl::StatusOr<double> Stopwatch::Settle(const Contender& kernel) {
  constexpr int kMostWarmUps = 10;
  LR_ASSIGN_OR_RETURN(double ms, Sample(kernel));
  for (int count = 1; count < kMostWarmUps && ms < 20 * BudgetMs(); ++count) {
    const double before = ms;
    LR_ASSIGN_OR_RETURN(ms, Sample(kernel));
    if (before < 1.02 * ms) break;
  }
  return ms;
}

absl::StatusOr<proto::Timing> Stopwatch::UntilDecided(const Contender& kernel, double rival_ms) {
  Sampler sampler(rival_ms, BudgetMs());
  while (!sampler.Done()) {
    LR_ASSIGN_OR_RETURN(const double ms, Sample(kernel));
    sampler.Add(ms);
  }
  LR_RETURN_IF_ERROR(trial_.CheckSampled(kernel));
  return sampler.Result();
}

absl::StatusOr<std::vector<Round>> Stopwatch::Play(const Contender& kernel, const Contender* rival,
                                                   const Plan& plan) {
  std::mt19937_64 random(plan.seed.value_or(0));
  const int last = plan.rounds - 1;
  const int spot_check = plan.seed ? static_cast<int>(random() % plan.rounds) : last;
  std::vector<Round> rounds(plan.rounds);
  for (int k = 0; k <= last; ++k) {
    if (plan.seed) trial_.Reseed(random());
    // The order alternates, as the second of two runs can gain from the first.
    const bool rival_first = (last - k) % 2 == 0;
    if (rival != nullptr && rival_first) {
      LR_ASSIGN_OR_RETURN(rounds[k].rival_ms, Sample(*rival));
    }
    for (int sample = 0; sample < plan.own_samples; ++sample) {
      LR_ASSIGN_OR_RETURN(rounds[k].own_ms.emplace_back(), Sample(kernel));
    }
    if (k == spot_check || k == last) LR_RETURN_IF_ERROR(trial_.CheckSampled(kernel));
    if (rival != nullptr && !rival_first) {
      LR_ASSIGN_OR_RETURN(rounds[k].rival_ms, Sample(*rival));
    }
  }
  return rounds;
}

absl::StatusOr<std::vector<Round>> Stopwatch::Duel(const Contender& kernel, const Contender* rival,
                                                   double ms) {
  return Play(kernel, rival, {.rounds = FixedSampleCount(ms, BudgetMs(), 15)});
}

absl::StatusOr<std::vector<Round>> Stopwatch::Final(const Contender& kernel, const Contender* rival,
                                                    double rival_ms, std::optional<uint64_t> seed) {
  const bool cpu = device_.info().is_cpu();
  const double budget_ms = cpu ? 300 : (seed ? 150 : 50);
  const int most = cpu ? 31 : 101;
  LR_ASSIGN_OR_RETURN(const double own_ms, Settle(kernel));
  const int samples = FixedSampleCount(own_ms, budget_ms, most);
  if (rival != nullptr && IsSlow(rival_ms) && rival_ms > kOutclassing * own_ms) {
    LR_ASSIGN_OR_RETURN(std::vector<Round> few,
                        Play(kernel, seed ? rival : nullptr,
                             {kFewestRounds, std::max(samples / kFewestRounds, 2), seed}));
    // Its earlier time may have been one disturbed sample.
    if (!seed || Compare(few, cpu).faster()) return few;
  }
  LR_ASSIGN_OR_RETURN(rival_ms, rival != nullptr ? Settle(*rival) : 0.0);
  // A slow rival makes the rounds fewer, and the kernel then has several samples in each.
  const int rounds = std::max(FixedSampleCount(std::max(own_ms, rival_ms), budget_ms, most), 7);
  return Play(kernel, rival, {rounds, std::max(samples / rounds, 1), seed});
}

}  // namespace landrace
