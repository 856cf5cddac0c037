// Takes the samples of a measurement: of one kernel, or of two in turn.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "workers/timing/comparison.h"
#include "workers/timing/throttling.h"
#include "workers/trial.h"

namespace landrace {

// Each call ends by checking what the kernel's last sample left. Statuses are those of Trial.
class Stopwatch {
 public:
  // Both must outlive it.
  Stopwatch(const Device& device, Trial& trial) : device_(device), trial_(trial) {}

  // Stops as soon as more samples would change nothing for a search.
  absl::StatusOr<proto::Timing> UntilDecided(const Contender& kernel, double rival_ms);

  // A few rounds on the resident inputs. Without a rival, their `rival_ms` is 0.
  absl::StatusOr<std::vector<Round>> Duel(const Contender& kernel, const Contender* rival,
                                          double ms);

  // After a warm-up, a number of rounds that is fixed beforehand, each on new inputs from `seed`.
  // Without one they are fewer, on the resident inputs, and leave out a rival that is outclassed.
  // `rival_ms` is its time as measured before.
  absl::StatusOr<std::vector<Round>> Final(const Contender& kernel, const Contender* rival,
                                           double rival_ms, std::optional<uint64_t> seed);

  // Running such a kernel dozens of times would take much of a search.
  bool IsSlow(double ms) const { return ms > (device_.info().is_cpu() ? 600 : 20); }

  // Samples that were taken again since the last call of this.
  int TakeThrottledCount();

 private:
  struct Plan {
    int rounds = 0;
    int own_samples = 1;  // In each round.
    std::optional<uint64_t> seed;
  };

  absl::StatusOr<double> Sample(const Contender& kernel);
  absl::StatusOr<double> Settle(const Contender& kernel);
  absl::StatusOr<std::vector<Round>> Play(const Contender& kernel, const Contender* rival,
                                          const Plan& plan);
  double BudgetMs() const { return device_.info().is_cpu() ? 60 : 10; }

  const Device& device_;
  Trial& trial_;
  ThrottleWatch watch_;
  int throttled_ = 0;
};

}  // namespace landrace
