// A discrete space to tune over, and a scan that finds its legal points without listing it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "archive/draw.h"

namespace landrace::tuning {

// For each parameter, the position of its value.
using Point = std::vector<int>;

struct Parameter {
  std::vector<double> values;  // At least one, each once, finite, in any order.
  bool ordered = true;         // If not, the values are labels, and only their count matters.
};

struct Space {
  std::vector<Parameter> parameters;
  std::function<bool(const Point&)> allows;
  // All the legal points, each once, where they are known. This saves looking for them.
  std::optional<std::vector<Point>> listed;
  // The work that `allows` has done so far, as KernelParams counts it. Empty if it is trifling.
  std::function<int64_t()> effort;
};

inline int64_t EffortOf(const Space& space) { return space.effort ? space.effort() : 0; }

// Meets the legal points in a shuffled order, lap after lap.
class SpaceScan {
 public:
  // A scan gives up after this many illegal points in a row, or once they took this much effort.
  static constexpr uint64_t kPatience = 5'000'000;
  static constexpr int64_t kMostWastedEffort = 10'000'000;

  // The space outlives the scan.
  SpaceScan(const Space& space, Rng& rng);

  // Looks at one more point, and gives it if it is legal. It is valid until the next call.
  const Point* Step();

  // Begins a lap where the scan stands.
  void RestartLap() { steps_in_lap_ = misses_ = wasted_ = 0; }
  // In this lap.
  bool met_all() const { return steps_in_lap_ >= size_; }
  bool lap_over() const {
    return met_all() || misses_ >= kPatience || wasted_ >= kMostWastedEffort;
  }

  // Equal for equal points only. In a space of over 2^62 points, it is a hash.
  uint64_t Key(const Point& point) const;

 private:
  uint64_t NextPosition();

  const Space& space_;
  uint64_t size_ = 1;  // Of the list, or of the whole space.
  bool countable_ = true;
  int bits_ = 0;
  Rng rng_;
  uint64_t counter_;
  uint64_t salt_;
  uint64_t steps_in_lap_ = 0;
  uint64_t misses_ = 0;
  int64_t wasted_ = 0;  // On those misses.
  Point point_;
};

}  // namespace landrace::tuning
