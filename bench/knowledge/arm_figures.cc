#include "bench/knowledge/arm_figures.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "bench/knowledge/intervals.h"

namespace landrace {
namespace {

constexpr double kAtOnce = 2;  // The plain program, and the generator's first guess.

// No less than what a search may stop at, so that it is the same whether or not it did.
double FinalSlowdownOf(const BenchedSearch& search, double best_ms) {
  double least_ms = std::numeric_limits<double>::infinity();
  for (const proto::Candidate& candidate : search.state().candidates()) {
    if (candidate.has_search()) least_ms = std::min(least_ms, candidate.search().timing().ms());
  }
  return std::max(least_ms / best_ms, kCloseToBest);
}

// A search that never gets there counts as one evaluation more than it had.
WarmJson DescribeArm(const std::vector<BenchedSearch>& searches, double best_ms) {
  std::vector<int> needed;
  std::vector<double> slowdowns;
  int missed = 0;
  for (const BenchedSearch& search : searches) {
    const std::optional<int> reached = search.EvaluationsToReach(kCloseToBest * best_ms);
    needed.push_back(reached.value_or(search.state().evaluations() + 1));
    slowdowns.push_back(FinalSlowdownOf(search, best_ms));
    missed += reached ? 0 : 1;
  }
  return {{"mean", std::accumulate(needed.begin(), needed.end(), 0.0) / std::ssize(needed)},
          {"evaluations", needed},
          {"never_reached", missed},
          {"final_slowdown", slowdowns}};
}

// Null if it has none, as when the nearest task's genome does not fit.
WarmJson RecalledScheduleOf(const BenchedSearch& search) {
  for (const proto::Proposal& proposal : search.proposals) {
    if (proposal.emitter() == "recall") return proposal.schedule();
  }
  return nullptr;
}

// One value has no interval.
MeanInterval GeometricMeanOfAny(const std::vector<double>& values) {
  return values.size() > 1 ? GeometricMeanOf(values) : MeanInterval{values[0], NAN, NAN};
}

WarmJson RatioOf(const std::vector<WarmJson>& tasks, const char* above, const char* below,
                 const char* figure) {
  std::vector<MeanInterval> by_task;
  std::vector<double> means;
  for (const WarmJson& task : tasks) {
    std::vector<double> by_seed = task[above][figure];
    const std::vector<double> divisors = task[below][figure];
    std::ranges::transform(by_seed, divisors, by_seed.begin(), std::divides());
    means.push_back(by_task.emplace_back(GeometricMeanOfAny(by_seed)).mean);
  }
  const MeanInterval all = tasks.size() == 1 ? by_task[0] : GeometricMeanOf(means);
  return {{"mean", all.mean}, {"low", all.low}, {"high", all.high}};
}

}  // namespace

WarmJson DescribeArms(const std::string& task, const SearchedArms& arms) {
  WarmJson described = {{"name", task}, {"best_known_ms", arms.best_known_ms}};
  for (const KnowledgeArm arm : {kColdArm, kWarmArm, kNearestArm}) {
    if (arms.searches[arm].empty()) continue;
    described[kKnowledgeArmNames[arm]] = DescribeArm(arms.searches[arm], arms.best_known_ms);
  }
  if (described.contains("nearest")) {
    described["nearest"]["task"] =
        arms.nearest_task.empty() ? WarmJson() : WarmJson(arms.nearest_task);
    described["nearest"]["schedule"] = RecalledScheduleOf(arms.searches[kNearestArm][0]);
  }
  return described;
}

WarmJson RatiosOfArms(const std::vector<WarmJson>& tasks) {
  WarmJson ratios;
  for (const auto& [above, below] :
       {std::pair("warm", "cold"), std::pair("nearest", "cold"), std::pair("warm", "nearest")}) {
    if (!tasks[0].contains(above) || !tasks[0].contains(below)) continue;
    for (const char* figure : {"evaluations", "final_slowdown"}) {
      ratios[fmt::format("{}_over_{}", above, below)][figure] =
          RatioOf(tasks, above, below, figure);
    }
  }
  return ratios;
}

WarmJson SummariseArms(const std::vector<WarmJson>& tasks) {
  std::vector<std::string> at_once;
  std::vector<std::string> worse;
  double cold_sum = 0;
  double warm_sum = 0;
  double log_ratios = 0;
  for (const WarmJson& task : tasks) {
    const double cold = task["cold"]["mean"];
    const double warm = task["warm"]["mean"];
    if (warm > cold) worse.push_back(task["name"]);
    if (cold <= kAtOnce) {
      at_once.push_back(task["name"]);
      continue;
    }
    cold_sum += cold;
    warm_sum += warm;
    log_ratios += std::log(warm / cold);
  }
  const auto others = static_cast<double>(tasks.size() - at_once.size());
  return {{"solved_at_once_when_cold", at_once},
          {"made_worse", worse},
          {"other_tasks", tasks.size() - at_once.size()},
          {"mean_cold_evaluations", cold_sum / others},
          {"mean_warm_evaluations", warm_sum / others},
          {"ratio_of_means", warm_sum / cold_sum},
          {"geometric_mean_of_ratios", std::exp(log_ratios / others)}};
}

}  // namespace landrace
