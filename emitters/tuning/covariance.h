// How alike the scores of two points are thought to be, and how that is learnt from results.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "emitters/tuning/embedding.h"

namespace landrace::tuning {

// Of the level that all points share, beside a variance of 1 for each point's own part.
constexpr float kLevelVariance = 1;

// These two take floats, or vectors of floats.
template <typename Number>
Number Gap(float a, Number b) {
  const Number gap = (a - b) * (a - b);
  const Number one = Number{} + 1;
  return gap < one ? gap : one;
}

// A rational quadratic of the weighted sum of gaps: near exp(-distance), and quick to vectorise.
template <typename Number>
Number Likeness(Number distance) {
  const Number root = 1 / (1 + distance / 8);
  const Number fourth = (root * root) * (root * root);
  return fourth * fourth;
}

class Covariance {
 public:
  explicit Covariance(const std::vector<float>& usual_weights);

  // Moves the weights and the noise some steps toward the most probable, given the scores.
  void Fit(const std::vector<Coordinates>& points, const std::vector<float>& scores, int steps);

  int features() const { return static_cast<int>(terms_.size()) - 1; }
  float weight(int feature) const { return terms_[feature].value; }
  float noise() const { return terms_.back().value; }

 private:
  struct Term {
    float usual;
    float value;
  };

  std::vector<Term> terms_;  // A weight for each feature, and then the noise.
};

}  // namespace landrace::tuning
