#include "knowledge/advice.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "knowledge/insights.h"
#include "knowledge/kept_prompts.h"
#include "knowledge/lessons.h"
#include "knowledge/recipes.h"
#include "knowledge/techniques.h"
#include "knowledge/tip_shelf.h"
#include "knowledge/vector_index.h"
#include "knowledge/workload.h"
#include "task/kernels/kernel_params.h"

namespace landrace {
namespace {

constexpr size_t kMostWorkloads = 16;
constexpr size_t kMostSearchesOfOne = 8;
constexpr int kMostSituations = 16;

// What evidence from `source` counts for. A CPU and a GPU want opposite kernels.
double DeviceWeight(const proto::DeviceModel& source, const proto::Device& device) {
  if (source.is_cpu() != device.is_cpu()) return 0;
  if (source.target() != device.target()) return 0.2;
  return source.name() == device.name() ? 1 : 0.4;
}

// 1 for a kernel as fast as the best, and a half for one that is 3.5% slower.
double Merit(double slowdown) { return std::exp(-20 * std::log(std::max(slowdown, 1.0))); }

struct NearSearch {
  proto::SearchRecord record;
  double weight = 0;
  bool same_workload = false;
};

// The best few, as a task that is run every night would otherwise crowd out all others.
absl::StatusOr<std::vector<NearSearch>> SearchesOf(const Records& records,
                                                   const VectorIndex::Hit& workload,
                                                   const proto::Device& device) {
  std::vector<NearSearch> searches;
  LR_RETURN_IF_ERROR(records.ScanAs<proto::SearchRecord>(
      RecordKey(Shelf::kSearches, {workload.key}), [&](proto::SearchRecord& record) {
        const auto evaluations = static_cast<double>(record.evaluations());
        const double weight = std::pow(WorkloadSimilarity(workload.squared_distance), 1.5) *
                              DeviceWeight(record.device(), device) * evaluations /
                              (evaluations + 10);
        if (weight > 0)
          searches.push_back({std::move(record), weight, workload.squared_distance == 0});
        return absl::OkStatus();
      }));
  std::stable_sort(searches.begin(), searches.end(),
                   [](const auto& a, const auto& b) { return a.weight > b.weight; });
  searches.resize(std::min(searches.size(), kMostSearchesOfOne));
  return searches;
}

// A recipe's merit is a mean over its own search and those that recalled it.
absl::Status AddRecalledRecipes(const Records& records, const std::vector<NearSearch>& searches,
                                Advice& advice) {
  std::map<uint64_t, std::pair<double, double>> fared;  // Weighted merit, and weight.
  std::set<uint64_t> seen;                              // Copies of a run share attempts.
  for (const NearSearch& search : searches) {
    for (const proto::RecipeUse& use : search.record.uses()) {
      if (!seen.insert(use.attempt()).second) continue;
      fared[use.recipe()].first += use.has_slowdown() ? search.weight * Merit(use.slowdown()) : 0;
      fared[use.recipe()].second += search.weight;
    }
  }
  seen.clear();
  proto::Attempt attempt;
  for (const NearSearch& search : searches) {
    for (const proto::Recipe& recipe : search.record.recipes()) {
      if (!seen.insert(recipe.attempt()).second) continue;
      LR_ASSIGN_OR_RETURN(const bool known,
                          records.Get(RecordKey(Shelf::kAttempts, {recipe.attempt()}), attempt));
      if (known && attempt.verdict() != proto::VERDICT_CORRECT) continue;
      const auto [later_merit, later_weight] = fared[recipe.attempt()];
      const double merit =
          (search.weight * Merit(recipe.slowdown()) + later_merit) / (search.weight + later_weight);
      advice.recipes.push_back({recipe, search.record.id(), search.weight * merit,
                                search.same_workload,
                                std::pow(search.weight, 0.7) * std::pow(merit, 0.4)});
    }
  }
  std::stable_sort(advice.recipes.begin(), advice.recipes.end(),
                   [](const auto& a, const auto& b) { return a.weight > b.weight; });
  return absl::OkStatus();
}

// One for the same computation is left to recall, which proposes it as it stands.
std::vector<PastWinner> PastWinnersFor(const Task& task, const proto::Device& device,
                                       const std::vector<NearSearch>& searches,
                                       const std::vector<RecalledRecipe>& recipes) {
  constexpr size_t kMostWinners = 4;
  constexpr double kLeastWeight = 0.02;
  constexpr double kAsFastAsTheBest = 1.03;
  // Its tensors alone cannot tell what another task has in common with this one.
  if (!task.has_graph()) return {};
  std::vector<PastWinner> winners;
  std::set<uint64_t> computations = {SignatureOf(task, device.target())};
  for (const RecalledRecipe& recalled : recipes) {
    const proto::Recipe& recipe = recalled.recipe;
    if (recalled.weight < kLeastWeight || winners.size() == kMostWinners) break;
    if (recipe.file().empty() || recipe.slowdown() > kAsFastAsTheBest) continue;
    const proto::SearchRecord& search = std::ranges::find_if(searches, [&](const auto& each) {
                                          return each.record.id() == recalled.search;
                                        })->record;
    if (search.device().target() != device.target() ||
        !computations.insert(recipe.signature()).second)
      continue;
    proto::Kernel tuned;
    tuned.set_target(device.target());
    tuned.set_source(recipe.file());
    *tuned.mutable_params() = recipe.params();
    winners.push_back({SourceWithDefaults(tuned).value_or(recipe.file()), recipe.idea(),
                       SituationText(SituationOf(search.workload()))});
  }
  return winners;
}

// A forecast's cost grows with the cube of its samples.
void AddPastSearches(std::vector<NearSearch> searches, const proto::Device& device,
                     Advice& advice) {
  constexpr int kMostSamples = 450;
  constexpr size_t kMostPast = 12;
  std::stable_sort(searches.begin(), searches.end(),
                   [](const auto& a, const auto& b) { return a.weight > b.weight; });
  int room = kMostSamples;
  for (const NearSearch& search : searches) {
    const auto& samples = search.record.samples();
    if (samples.empty() || samples.size() > room || advice.past.size() == kMostPast) continue;
    room -= samples.size();
    advice.past.push_back({search.record.workload(),
                           DeviceWeight(search.record.device(), device),
                           {samples.begin(), samples.end()}});
  }
}

void AddPrecedents(const proto::Insight& insight, double similarity, const proto::Device& device,
                   Advice& advice) {
  constexpr double kLargestEffect = 0.3;
  constexpr double kMixedWeight = 0.6;
  const std::string key = PureKey(insight.technique());
  const double purity = key == insight.technique().key() ? 1 : kMixedWeight;
  for (const proto::Evidence& evidence : insight.evidence()) {
    const Tally tally = Tally::Of(evidence);
    // The attempts of one search are far from independent.
    const double weight = purity * similarity * similarity *
                          DeviceWeight(evidence.device(), device) *
                          std::sqrt(static_cast<double>(tally.timed + tally.failures));
    if (weight == 0) continue;
    const double gain = std::lerp(std::clamp(tally.MeanGain(), -kLargestEffect, kLargestEffect),
                                  -kLargestEffect, tally.FailureRate());
    advice.precedents[key].push_back({insight.id(), insight.bottleneck(), gain, weight});
  }
}

// Mutations go by the measurements alone, and prompts by what reflection has made of them.
absl::Status AddInsights(const Records& records, const std::vector<VectorIndex::Hit>& hits,
                         const proto::WorkloadFacts& workload, const proto::Device& device,
                         Advice& advice) {
  LR_ASSIGN_OR_RETURN(const Overlay overlay, Overlay::Read(records));
  TipShelf shelf;
  int situations = 0;
  for (const VectorIndex::Hit& hit : hits) {
    const double similarity = WorkloadSimilarity(hit.squared_distance);
    bool useful = false;
    LR_RETURN_IF_ERROR(records.ScanAs<proto::Insight>(
        RecordKey(Shelf::kInsights, {hit.key}), [&](proto::Insight& insight) -> absl::Status {
          double trust = 0;
          for (const proto::Evidence& evidence : insight.evidence()) {
            trust = std::max(trust, DeviceWeight(evidence.device(), device));
          }
          if (trust == 0) return absl::OkStatus();
          useful = true;
          AddPrecedents(insight, similarity, device, advice);
          if (!overlay.Admits(insight.id(), workload.row_length())) return absl::OkStatus();
          LR_ASSIGN_OR_RETURN(auto edited, overlay.Apply(records, std::move(insight)));
          if (edited) shelf.Offer(*std::move(edited), similarity * std::sqrt(trust));
          return absl::OkStatus();
        }));
    if (useful && ++situations == kMostSituations) break;
  }
  advice.tips = shelf.Tips();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Advice> ReadAdvice(const std::filesystem::path& folder, const Task& task,
                                  const proto::Device& device) {
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  return ReadAdvice(*records, task, device);
}

absl::StatusOr<Advice> ReadAdvice(const Records& records, const Task& task,
                                  const proto::Device& device) {
  LR_ASSIGN_OR_RETURN(const auto index, OpenWorkloadIndex(records));
  const proto::WorkloadFacts coarse_facts = CoarseWorkload(task);
  const proto::WorkloadFacts workload = RefinedWorkload(task, coarse_facts);
  auto hits = index->Within(WorkloadVector(workload), kFarthestWorkload);
  // This very task may be filed under its coarse facts.
  if (const uint64_t coarse = WorkloadId(coarse_facts); coarse != WorkloadId(workload)) {
    std::erase_if(hits, [&](const VectorIndex::Hit& hit) { return hit.key == coarse; });
    hits.insert(hits.begin(), {coarse, 0});
  }
  std::vector<NearSearch> searches;
  size_t workloads = 0;
  for (const VectorIndex::Hit& hit : hits) {
    LR_ASSIGN_OR_RETURN(const auto more, SearchesOf(records, hit, device));
    searches.insert(searches.end(), more.begin(), more.end());
    if (!more.empty() && ++workloads == kMostWorkloads) break;
  }
  Advice advice;
  LR_RETURN_IF_ERROR(AddInsights(records, hits, workload, device, advice));
  LR_ASSIGN_OR_RETURN(advice.prompts, PromptsToOffer(records, ModelOf(device)));
  LR_RETURN_IF_ERROR(AddRecalledRecipes(records, searches, advice));
  advice.past_winners = PastWinnersFor(task, device, searches, advice.recipes);
  AddPastSearches(std::move(searches), device, advice);
  return advice;
}

}  // namespace landrace
