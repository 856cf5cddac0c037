// The points that a tuner has taken, with their results, and the scores that its model learns.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "emitters/tuning/space.h"

namespace landrace::tuning {

struct Trial {
  Point point;
  std::optional<double> speed;  // 0 for a failure; nothing while it is awaited.
};

struct Scores {
  std::vector<std::optional<float>> values;  // Of mean 0 and deviation 1; more is better.
  int best = -1;                             // The position of the highest, if one succeeded.
};

class History {
 public:
  bool Has(uint64_t key) const { return index_.contains(key); }
  // A key that it has already changes nothing, and gives false.
  bool Add(uint64_t key, const Point& point);
  void SetSpeed(uint64_t key, double speed);

  const std::vector<Trial>& trials() const { return trials_; }
  int size() const { return static_cast<int>(trials_.size()); }
  int results() const { return results_; }

  // At most `count` trials that succeeded, fastest first.
  std::vector<int> Fastest(int count) const;
  // At most `count` trials, oldest first: the fastest, the latest, and a sample of the rest.
  std::vector<int> Digest(int count, Rng& rng) const;
  // From speed to the power `power`, or its logarithm for 0. A higher power makes more of the gaps
  // among the fastest. A failure scores below the slowest.
  Scores Score(const std::vector<int>& chosen, double power) const;

 private:
  std::vector<Trial> trials_;
  std::unordered_map<uint64_t, int> index_;
  std::set<std::pair<double, int>> ranking_;  // Minus the speed, and the trial.
  int results_ = 0;
};

}  // namespace landrace::tuning
