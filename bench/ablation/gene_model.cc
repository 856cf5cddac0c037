#include "bench/ablation/gene_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "absl/strings/numbers.h"

namespace landrace {
namespace {

constexpr float kUsualWeight = 0.3;
constexpr float kAbsentGene = -100;
constexpr float kUnmetWord = -200;
// Below this, a score grows little more: differences among the best kernels are what matters.
constexpr double kSmallSlowdown = 0.2;
constexpr int kFittingSteps = 6;
constexpr size_t kResultsBetweenFits = 8;

// A number and its double lie a whole gap apart.
std::optional<float> NumberCoordinate(const std::string& value) {
  float number = 0;
  if (!absl::SimpleAtof(value, &number) || !std::isfinite(number) || number < 0)
    return std::nullopt;
  return std::log2(std::max(number, 0.5F));
}

float ScoreOf(double slowdown) {
  return static_cast<float>(-std::log(kSmallSlowdown + std::log(std::max(slowdown, 1.0))));
}

}  // namespace

void GeneModel::Meet(const Genome& genome) {
  for (const auto& [name, value] : genome) {
    const int place = static_cast<int>(features_.size());
    auto& values = features_.try_emplace(name, Feature{place}).first->second.values;
    // Words lie a whole gap from each other, and from every number.
    values.try_emplace(value, NumberCoordinate(value).value_or(-2.0F - std::ssize(values)));
  }
}

tuning::Coordinates GeneModel::CoordinatesOf(const Genome& genome) const {
  tuning::Coordinates point(features_.size(), kAbsentGene);
  for (const auto& [name, value] : genome) {
    const auto feature = features_.find(name);
    if (feature == features_.end()) continue;
    const auto met = feature->second.values.find(value);
    point[feature->second.place] = met != feature->second.values.end()
                                       ? met->second
                                       : NumberCoordinate(value).value_or(kUnmetWord);
  }
  return point;
}

void GeneModel::Learn(const std::vector<Observation>& observations) {
  for (const Observation& one : observations) Meet(one.genome);
  std::vector<tuning::Coordinates> answered;
  std::vector<float> known;
  for (const Observation& one : observations) {
    if (!one.slowdown) continue;
    answered.push_back(CoordinatesOf(one.genome));
    known.push_back(ScoreOf(*one.slowdown));
  }
  const float mean = std::reduce(known.begin(), known.end()) / static_cast<float>(known.size());
  for (float& score : known) score -= mean;
  best_score_ = std::ranges::max(known);

  const bool new_genes = !covariance_ || covariance_->features() != std::ssize(features_);
  if (new_genes) covariance_.emplace(std::vector(features_.size(), kUsualWeight));
  if (new_genes || known.size() >= fitted_results_ + kResultsBetweenFits) {
    covariance_->Fit(answered, known, kFittingSteps);
    fitted_results_ = known.size();
  }

  // Awaited ones go last, so that each is believed to be as all the results forecast it.
  process_.emplace(*covariance_);
  for (const tuning::Coordinates& point : answered) process_->AddObservation(point);
  std::vector<std::optional<float>> scores(known.begin(), known.end());
  for (const Observation& one : observations) {
    if (one.slowdown) continue;
    process_->AddObservation(CoordinatesOf(one.genome));
    scores.emplace_back();
  }
  process_->SetScores(scores);
}

std::vector<float> GeneModel::Promise(const std::vector<Genome>& genomes) const {
  tuning::GaussianProcess process = *process_;
  for (const Genome& genome : genomes) process.AddCandidate(CoordinatesOf(genome));
  std::vector<tuning::Forecast> forecasts;
  process.Extend(forecasts);
  std::vector<float> promise;
  promise.reserve(forecasts.size());
  for (const tuning::Forecast& one : forecasts) {
    promise.push_back(tuning::ExpectedImprovement(one.mean - best_score_, one.deviation));
  }
  return promise;
}

}  // namespace landrace
