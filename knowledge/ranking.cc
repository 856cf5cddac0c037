#include "knowledge/ranking.h"

#include <algorithm>
#include <cmath>

namespace landrace {
namespace {

// The best of each subject keeps its score, so `count` of those bound what can be listed.
double LeastListedScore(const std::vector<RankedInsight>& insights, int count) {
  std::vector<double> leaders;
  for (const RankedInsight& insight : insights) {
    if (insight.subject >= std::ssize(leaders)) leaders.resize(insight.subject + 1);
    leaders[insight.subject] = std::max(leaders[insight.subject], insight.score);
  }
  if (std::ssize(leaders) < count) return 0;
  std::nth_element(leaders.begin(), leaders.end() - count, leaders.end());
  return *(leaders.end() - count);
}

}  // namespace

double Usefulness(const Tally& tally, bool pitfalls) {
  constexpr double kNoise = 0.005;
  constexpr double kLargestGain = 0.7;
  const auto attempts = static_cast<double>(tally.attempts);
  const double gain = std::clamp(tally.MeanGain(), -kLargestGain, kLargestGain);
  const double effect = pitfalls ? std::lerp(-gain, kLargestGain, tally.FailureRate())
                                 : gain * (1 - tally.FailureRate());
  if (effect <= kNoise) return 0;
  const double sureness = pitfalls ? 1 : effect / (effect + tally.Margin());
  return std::sqrt(effect * sureness) * attempts / (attempts + 2);
}

double QueryScore(double similarity, double text_relevance, double usefulness) {
  const double relevance = similarity * text_relevance * text_relevance * text_relevance;
  return relevance * relevance * usefulness;
}

std::vector<RankedInsight> BestInsights(const std::vector<RankedInsight>& scored, int count) {
  constexpr double kAlternativeWeight = 0.1;
  std::vector<RankedInsight> best;
  for (const RankedInsight& insight : scored) {
    if (insight.technique >= std::ssize(best)) best.resize(insight.technique + 1);
    if (insight.Beats(best[insight.technique])) best[insight.technique] = insight;
  }
  const double least = LeastListedScore(best, count);
  std::erase_if(best, [&](const RankedInsight& insight) {
    return insight.score == 0 || insight.score < least;
  });
  const auto beats = [](const RankedInsight& a, const RankedInsight& b) { return a.Beats(b); };
  std::sort(best.begin(), best.end(), beats);
  std::vector<double> weights;
  for (RankedInsight& insight : best) {
    if (insight.subject >= std::ssize(weights)) weights.resize(insight.subject + 1, 1);
    insight.score *= weights[insight.subject];
    weights[insight.subject] *= kAlternativeWeight;
  }
  const auto last = best.begin() + std::min<int64_t>(count, std::ssize(best));
  std::partial_sort(best.begin(), last, best.end(), beats);
  best.erase(last, best.end());
  return best;
}

}  // namespace landrace
