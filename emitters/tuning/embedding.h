// What the model sees of a point: the features in which two values of a parameter can be alike.
#pragma once

#include <vector>

#include "emitters/tuning/space.h"

namespace landrace::tuning {

// Two points differ in a feature by the square of the gap between their coordinates, up to 1.
using Coordinates = std::vector<float>;

class Embedding {
 public:
  explicit Embedding(const std::vector<Parameter>& parameters);

  Coordinates Of(const Point& point) const;
  // For each feature, how much a difference in it is thought to matter before any result.
  const std::vector<float>& usual_weights() const { return usual_weights_; }

  // For each parameter, from 0 at its least value to 1 at its greatest.
  std::vector<double> Heights(const Point& point) const;
  // A factor above 1 for a move that goes the way of `lean`, which has a slope for each parameter.
  float Pull(const std::vector<double>& lean, const Point& from, const Point& to) const;
  // How many of the point's values are not powers of two, where their parameter has some.
  float Oddness(const Point& point) const;

 private:
  struct Feature {
    int parameter;
    std::vector<float> coordinates;  // For each value.
  };

  void AddFeature(int parameter, std::vector<float> coordinates, float usual_weight);

  std::vector<Feature> features_;
  std::vector<float> usual_weights_;
  std::vector<std::vector<float>> heights_;
  std::vector<Feature> oddness_;
};

}  // namespace landrace::tuning
