#include "emitters/tuning/covariance.h"

#include <numeric>

namespace landrace::tuning {
namespace {

constexpr float kUsualNoise = 0.03;
constexpr float kLeastNoise = 1e-3;
constexpr float kGreatestWeight = 8;
constexpr float kPriorVariance = 0.4;  // Of a term's logarithm.
constexpr float kFirstStride = 0.25;

class SquareMatrix {
 public:
  explicit SquareMatrix(int size) : size_(size), cells_(static_cast<size_t>(size) * size) {}
  int size() const { return size_; }
  float* operator[](int row) { return &cells_[static_cast<size_t>(row) * size_]; }
  const float* operator[](int row) const { return &cells_[static_cast<size_t>(row) * size_]; }

 private:
  int size_;
  std::vector<float> cells_;
};

// Inverts a positive definite matrix in place, reading and writing its lower triangle only, by
// sweeping one pivot after another. Each pivot is at least `least_pivot`, but for rounding.
void InvertLower(SquareMatrix& matrix, float least_pivot) {
  const int size = matrix.size();
  std::vector<float> column(size);
  for (int k = 0; k < size; ++k) {
    for (int i = 0; i < size; ++i) column[i] = i < k ? matrix[k][i] : matrix[i][k];
    const float inverse = 1 / std::max(column[k], least_pivot);
    for (int i = 0; i < size; ++i) {
      float* row = matrix[i];
      const float factor = column[i] * inverse;
      for (int j = 0; j <= i; ++j) row[j] -= factor * column[j];
      (i < k ? matrix[k][i] : row[k]) = factor;
    }
    matrix[k][k] = -inverse;
  }
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j <= i; ++j) matrix[i][j] = -matrix[i][j];
  }
}

std::vector<float> TimesLower(const SquareMatrix& matrix, const std::vector<float>& vector) {
  std::vector<float> product(vector.size());
  for (int i = 0; i < matrix.size(); ++i) {
    float sum = matrix[i][i] * vector[i];
    for (int j = 0; j < i; ++j) {
      sum += matrix[i][j] * vector[j];
      product[j] += matrix[i][j] * vector[i];
    }
    product[i] = sum;
  }
  return product;
}

// By feature, and then by point.
using FeatureColumns = std::vector<std::vector<float>>;

// Of the log likelihood, by each weight and then by the noise, at the best overall scale.
std::vector<float> LikelihoodSlopes(const Covariance& covariance, const FeatureColumns& columns,
                                    const std::vector<float>& scores) {
  const int size = static_cast<int>(scores.size());
  SquareMatrix distance(size);
  SquareMatrix inverse(size);
  for (int i = 0; i < size; ++i) {
    float* row = distance[i];
    for (int f = 0; f < covariance.features(); ++f) {
      const float weight = covariance.weight(f);
      const float own = columns[f][i];
      for (int j = 0; j < i; ++j) row[j] += weight * Gap(own, columns[f][j]);
    }
    for (int j = 0; j <= i; ++j) inverse[i][j] = kLevelVariance + Likeness(row[j]);
    inverse[i][i] += covariance.noise();
  }
  InvertLower(inverse, covariance.noise());
  const std::vector<float> solved = TimesLower(inverse, scores);
  const float fit = std::inner_product(scores.begin(), scores.end(), solved.begin(), 0.0F);
  const float precision = static_cast<float>(size) / std::max(fit, 1e-6F);

  std::vector<float> slopes(covariance.features() + 1);
  FeatureColumns sums(covariance.features(), std::vector<float>(size));
  std::vector<float> pull(size);
  for (int i = 0; i < size; ++i) {
    slopes.back() += (precision * solved[i] * solved[i] - inverse[i][i]) / 2;
    for (int j = 0; j < i; ++j) {
      pull[j] = (inverse[i][j] - precision * solved[i] * solved[j]) * Likeness(distance[i][j]) /
                (1 + distance[i][j] / 8);
    }
    for (int f = 0; f < covariance.features(); ++f) {
      const float own = columns[f][i];
      for (int j = 0; j < i; ++j) sums[f][j] += pull[j] * Gap(own, columns[f][j]);
    }
  }
  for (int f = 0; f < covariance.features(); ++f) {
    slopes[f] = std::accumulate(sums[f].begin(), sums[f].end(), 0.0F);
  }
  return slopes;
}

}  // namespace

Covariance::Covariance(const std::vector<float>& usual_weights) {
  for (const float weight : usual_weights) terms_.push_back({weight, weight});
  terms_.push_back({kUsualNoise, kUsualNoise});
}

// Each term has a prior on its logarithm, and its own stride, which halves when its slope turns.
void Covariance::Fit(const std::vector<Coordinates>& points, const std::vector<float>& scores,
                     int steps) {
  FeatureColumns columns(features());
  for (const Coordinates& point : points) {
    for (int f = 0; f < features(); ++f) columns[f].push_back(point[f]);
  }
  // Among many parameters a few usually matter far more than the rest, so the tails grow heavy.
  const float tail = std::clamp(static_cast<float>(features()) / 32 - 0.5F, 0.0F, 0.5F);
  std::vector<float> strides(terms_.size());
  for (int step = 0; step < steps; ++step) {
    const std::vector<float> slopes = LikelihoodSlopes(*this, columns, scores);
    for (size_t i = 0; i < terms_.size(); ++i) {
      Term& term = terms_[i];
      const float stray = std::log(term.value / term.usual);
      const float slope = slopes[i] * term.value - stray / (kPriorVariance + tail * stray * stray);
      float& stride = strides[i];
      stride = step == 0 ? std::copysign(kFirstStride, slope)
                         : stride * (stride * slope > 0 ? 1.2F : -0.5F);
      term.value = std::clamp(term.value * std::exp(stride), term.usual / 30,
                              std::min(term.usual * 50, kGreatestWeight));
    }
    terms_.back().value = std::max(noise(), kLeastNoise);
  }
}

}  // namespace landrace::tuning
