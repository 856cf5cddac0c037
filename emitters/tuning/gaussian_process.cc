#include "emitters/tuning/gaussian_process.h"

#include <numbers>
#include <numeric>
#include <utility>

namespace landrace::tuning {

constexpr size_t kSpareRows = 32;

float ExpectedImprovement(float mean, float deviation) {
  const float z = mean / deviation;
  if (z < -4) return deviation * 1.8e-3F / (z * z * z * z);
  const float density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi_v<float>);
  return mean * std::erfc(-z / std::numbers::sqrt2_v<float>) / 2 + deviation * density;
}

GaussianProcess::GaussianProcess(Covariance covariance) : covariance_(std::move(covariance)) {}

void GaussianProcess::AddObservation(const Coordinates& point) {
  std::vector<float> row;
  row.reserve(factor_.size() + 1);
  float unexplained = kLevelVariance + 1;
  for (size_t i = 0; i < factor_.size(); ++i) {
    float distance = 0;
    for (int f = 0; f < covariance_.features(); ++f) {
      distance += covariance_.weight(f) * Gap(point[f], observations_[i][f]);
    }
    const float known = std::transform_reduce(row.begin(), row.end(), factor_[i].begin(), 0.0F);
    row.push_back((kLevelVariance + Likeness(distance) - known) / factor_[i][i]);
    unexplained -= row.back() * row.back();
  }
  row.push_back(std::sqrt(std::max(unexplained, 0.0F) + covariance_.noise()));
  factor_.push_back(std::move(row));
  observations_.push_back(point);
}

void GaussianProcess::AddCandidate(const Coordinates& point) {
  const size_t lane = candidates_++ % kLanes;
  if (lane == 0) batches_.emplace_back().coordinates.resize(point.size());
  Batch& batch = batches_.back();
  for (size_t f = 0; f < point.size(); ++f) batch.coordinates[f][lane / 4][lane % 4] = point[f];
  batch.whitened.clear();
  batch.explained = {};
}

void GaussianProcess::SetScores(const std::vector<std::optional<float>>& scores) {
  surprises_.clear();
  float squares = 0;
  int count = 0;
  for (size_t i = 0; i < factor_.size(); ++i) {
    const float expected =
        std::transform_reduce(surprises_.begin(), surprises_.end(), factor_[i].begin(), 0.0F);
    surprises_.push_back((scores[i].value_or(expected) - expected) / factor_[i][i]);
    squares += surprises_.back() * surprises_.back();
    count += scores[i] ? 1 : 0;
  }
  scale_ = std::sqrt((squares + 1) / static_cast<float>(count + 1));
}

void GaussianProcess::CatchUp(Batch& batch) const {
  if (batch.whitened.empty()) batch.whitened.reserve(factor_.size() + kSpareRows);
  for (size_t i = batch.whitened.size(); i < factor_.size(); ++i) {
    Lanes sum{};
    for (int f = 0; f < covariance_.features(); ++f) {
      const float weight = covariance_.weight(f);
      const float own = observations_[i][f];
      for (int q = 0; q < kQuads; ++q) sum[q] += weight * Gap(own, batch.coordinates[f][q]);
    }
    for (Quad& each : sum) each = kLevelVariance + Likeness(each);
    const std::vector<float>& row = factor_[i];
    for (size_t j = 0; j < i; ++j) {
      for (int q = 0; q < kQuads; ++q) sum[q] -= row[j] * batch.whitened[j][q];
    }
    for (int q = 0; q < kQuads; ++q) {
      sum[q] /= row[i];
      batch.explained[q] += sum[q] * sum[q];
    }
    batch.whitened.push_back(sum);
  }
}

void GaussianProcess::Extend(std::vector<Forecast>& forecasts) {
  while (forecasts.size() < candidates_) {
    Batch& batch = batches_[forecasts.size() / kLanes];
    CatchUp(batch);
    Lanes mean{};
    for (size_t i = 0; i < surprises_.size(); ++i) {
      for (int q = 0; q < kQuads; ++q) mean[q] += surprises_[i] * batch.whitened[i][q];
    }
    for (size_t l = forecasts.size() % kLanes; l < kLanes && forecasts.size() < candidates_; ++l) {
      const float variance = std::max(kLevelVariance + 1 - batch.explained[l / 4][l % 4], 1e-5F);
      forecasts.push_back({mean[l / 4][l % 4], scale_ * std::sqrt(variance)});
    }
  }
}

}  // namespace landrace::tuning
