// A Gaussian process that keeps its forecasts for a growing list of candidates up to date. One more
// observation costs a pass over candidates x observations, and never a new factorisation.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "emitters/tuning/covariance.h"

namespace landrace::tuning {

struct Forecast {
  float mean = 0;
  float deviation = 0;
};

// The mean of max(x, 0), for a normal x. Far in the tail, only the order matters.
float ExpectedImprovement(float mean, float deviation);

class GaussianProcess {
 public:
  explicit GaussianProcess(Covariance covariance);

  void AddObservation(const Coordinates& point);
  void AddCandidate(const Coordinates& point);

  // Takes a score for each observation. One that is still awaited has none, and is believed to be
  // as forecast, which keeps the next choices away from it.
  void SetScores(const std::vector<std::optional<float>>& scores);
  // Appends the forecasts of the candidates that `forecasts` does not reach yet.
  void Extend(std::vector<Forecast>& forecasts);

 private:
  using Quad = float __attribute__((vector_size(16)));
  static constexpr int kQuads = 4;
  static constexpr int kLanes = 4 * kQuads;
  using Lanes = std::array<Quad, kQuads>;

  // Candidates side by side, so that the inner loops are vector instructions.
  struct Batch {
    std::vector<Lanes> coordinates;
    std::vector<Lanes> whitened;  // Covariances with the observations, solved by the factor.
    Lanes explained{};            // Their summed squares.
  };

  void CatchUp(Batch& batch) const;

  Covariance covariance_;
  std::vector<Coordinates> observations_;
  std::vector<std::vector<float>> factor_;  // Cholesky's, by rows.
  std::vector<float> surprises_;            // The scores, solved by the factor.
  float scale_ = 1;
  std::vector<Batch> batches_;
  size_t candidates_ = 0;
};

}  // namespace landrace::tuning
