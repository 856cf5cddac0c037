#include "emitters/tuning/embedding.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace landrace::tuning {
namespace {

constexpr float kLabelWeight = 0.3;     // The only feature of a switch or a label.
constexpr float kIdentityWeight = 0.2;  // A number can also behave unlike those beside it.
constexpr float kHeightWeight = 1.2;
constexpr float kAlignmentWeight = 0.1;
constexpr float kFewParameters = 7;

bool Varies(const std::vector<float>& coordinates) {
  return std::adjacent_find(coordinates.begin(), coordinates.end(), std::not_equal_to<>()) !=
         coordinates.end();
}

template <typename Measure>
std::vector<float> ScaledToUnit(const std::vector<double>& values, Measure measure) {
  std::vector<double> measures(values.size());
  std::transform(values.begin(), values.end(), measures.begin(), measure);
  const auto [least, most] = std::minmax_element(measures.begin(), measures.end());
  std::vector<float> scaled;
  for (const double each : measures) {
    scaled.push_back(*most > *least ? static_cast<float>((each - *least) / (*most - *least)) : 0);
  }
  return scaled;
}

// Sizes act by their ratios. Other numbers go by rank, so that no far value squeezes the rest.
std::vector<float> HeightsOf(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  std::sort(sorted.begin(), sorted.end());
  return ScaledToUnit(values, [&](double value) {
    if (sorted[0] > 0) return std::log(value);
    return static_cast<double>(std::lower_bound(sorted.begin(), sorted.end(), value) -
                               sorted.begin());
  });
}

bool AreSizes(const std::vector<double>& values) {
  return std::all_of(values.begin(), values.end(), [](double value) {
    return value >= 1 && value < 1e18 && value == std::floor(value);
  });
}

}  // namespace

Embedding::Embedding(const std::vector<Parameter>& parameters) {
  const auto varying = std::count_if(parameters.begin(), parameters.end(),
                                     [](const Parameter& each) { return each.values.size() > 1; });
  // With many parameters, each must matter less, or no two points would be alike.
  const float unit = kFewParameters / std::max<float>(varying, kFewParameters);
  for (int i = 0; i < static_cast<int>(parameters.size()); ++i) {
    const std::vector<double>& values = parameters[i].values;
    std::vector<float> positions(values.size());
    std::iota(positions.begin(), positions.end(), 0.0F);
    heights_.push_back(HeightsOf(values));
    if (!parameters[i].ordered || values.size() <= 2) {
      AddFeature(i, positions, kLabelWeight * unit);
      continue;
    }
    AddFeature(i, positions, kIdentityWeight * unit);
    AddFeature(i, heights_.back(), kHeightWeight * unit);
    if (!AreSizes(values)) continue;
    const std::vector<float> odd = ScaledToUnit(
        values, [](double value) { return !std::has_single_bit(static_cast<uint64_t>(value)); });
    if (!Varies(odd)) continue;
    oddness_.push_back({i, odd});
    AddFeature(i, odd, kAlignmentWeight * unit);
    if (values.size() <= 4) continue;
    const auto alignment = [](double value) {
      return std::countr_zero(static_cast<uint64_t>(value));
    };
    AddFeature(i, ScaledToUnit(values, alignment), kAlignmentWeight * unit);
  }
}

void Embedding::AddFeature(int parameter, std::vector<float> coordinates, float usual_weight) {
  if (!Varies(coordinates)) return;
  features_.push_back({parameter, std::move(coordinates)});
  usual_weights_.push_back(usual_weight);
}

Coordinates Embedding::Of(const Point& point) const {
  Coordinates coordinates;
  coordinates.reserve(features_.size());
  for (const Feature& feature : features_) {
    coordinates.push_back(feature.coordinates[point[feature.parameter]]);
  }
  return coordinates;
}

std::vector<double> Embedding::Heights(const Point& point) const {
  std::vector<double> heights;
  for (size_t i = 0; i < point.size(); ++i) heights.push_back(heights_[i][point[i]]);
  return heights;
}

float Embedding::Pull(const std::vector<double>& lean, const Point& from, const Point& to) const {
  double along = 0;
  for (size_t i = 0; i < lean.size(); ++i) {
    along += lean[i] * (heights_[i][to[i]] - heights_[i][from[i]]);
  }
  return static_cast<float>(std::exp(along));
}

float Embedding::Oddness(const Point& point) const {
  float oddness = 0;
  for (const Feature& odd : oddness_) oddness += odd.coordinates[point[odd.parameter]];
  return oddness;
}

}  // namespace landrace::tuning
