#include <algorithm>
#include <cmath>

#include "archive/fitness.h"
#include "bench/ablation/designs.h"

namespace landrace {
namespace {

// Of the arms that `pooled` is true of, together.
template <typename Predicate>
double AdvantageOfPool(const TaskState& state, Predicate pooled) {
  constexpr double kNearMiss = 0.03;  // A result this far behind counts half as much as a tie.
  constexpr double kDecayOfAResult = 0.98;
  constexpr double kAverageResultsAtFirst = 3;
  struct Tally {
    double results = 0;
    double reward = 0;
  } own, all;
  double record = 0;
  double weight = std::pow(kDecayOfAResult, state.candidates().size());
  for (const proto::Candidate& candidate : state.candidates()) {
    weight /= kDecayOfAResult;
    if (state.unanswered().contains(candidate.id())) continue;
    const double fitness = Fitness(candidate.search());
    if (!candidate.opening() && record > 0) {
      // The log gain over the record, with its corner at 0 rounded off.
      const double reward = std::log1p(std::pow(std::min(fitness / record, 2.0), 1 / kNearMiss));
      for (Tally* tally : {&all, &own}) {
        if (tally == &own && !pooled(ArmName(candidate.emitter(), candidate.arm()))) continue;
        tally->results += weight;
        tally->reward += weight * reward;
      }
    }
    record = std::max(record, fitness);
  }
  if (all.reward <= 0) return 1;
  const double usual = all.reward / all.results;
  const double rate =
      (own.reward + kAverageResultsAtFirst * usual) / (own.results + kAverageResultsAtFirst);
  return std::clamp(std::pow(rate / usual, 2), 0.1, 10.0);
}

}  // namespace

double DenseAdvantage(const TaskState& state, const std::string& arm) {
  return AdvantageOfPool(state, [&](const std::string& other) { return other == arm; });
}

double PooledAdvantage(const TaskState& state, const std::string& arm) {
  return AdvantageOfPool(state, [&](const std::string& other) {
    return other.ends_with("/neighbour") == arm.ends_with("/neighbour");
  });
}

}  // namespace landrace
