// Random choices. Callers own the generator, so a seed repeats them.
#pragma once

#include <cstddef>
#include <random>
#include <vector>

namespace landrace {

using Rng = std::mt19937_64;

// One of 0 .. count - 1, for a count above 0.
inline int DrawBelow(size_t count, Rng& rng) {
  return std::uniform_int_distribution<int>(0, static_cast<int>(count) - 1)(rng);
}

// A position, in proportion to its weight. Some weight must be above 0.
inline int DrawWeighted(const std::vector<double>& weights, Rng& rng) {
  return std::discrete_distribution<int>(weights.begin(), weights.end())(rng);
}

inline bool DrawChance(double probability, Rng& rng) {
  return std::bernoulli_distribution(probability)(rng);
}

}  // namespace landrace
