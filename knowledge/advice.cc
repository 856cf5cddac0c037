#include "knowledge/advice.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "knowledge/insights.h"
#include "knowledge/records.h"
#include "knowledge/vector_index.h"
#include "knowledge/workload.h"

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
      advice.recipes.push_back(
          {recipe, search.record.id(), search.weight * merit, search.same_workload});
    }
  }
  std::stable_sort(advice.recipes.begin(), advice.recipes.end(),
                   [](const auto& a, const auto& b) { return a.weight > b.weight; });
  return absl::OkStatus();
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
  for (const proto::Evidence& evidence : insight.evidence()) {
    const Tally tally = Tally::Of(evidence);
    // The attempts of one search are far from independent.
    const double weight = similarity * similarity * DeviceWeight(evidence.device(), device) *
                          std::sqrt(static_cast<double>(tally.timed + tally.failures));
    if (weight == 0) continue;
    const double gain = std::lerp(std::clamp(tally.MeanGain(), -kLargestEffect, kLargestEffect),
                                  -kLargestEffect, tally.FailureRate());
    advice.precedents[insight.technique().key()].push_back(
        {insight.id(), insight.bottleneck(), gain, weight});
  }
}

}  // namespace

absl::StatusOr<Advice> ReadAdvice(const std::filesystem::path& folder, const Task& task,
                                  const proto::Device& device) {
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const auto index, OpenWorkloadIndex(*records));
  Advice advice;
  std::vector<NearSearch> searches;
  size_t workloads = 0;
  int situations = 0;
  for (const VectorIndex::Hit& hit :
       index->Within(WorkloadVector(DescribeWorkload(task)), kFarthestWorkload)) {
    if (workloads < kMostWorkloads) {
      LR_ASSIGN_OR_RETURN(const auto more, SearchesOf(*records, hit, device));
      workloads += more.empty() ? 0 : 1;
      searches.insert(searches.end(), more.begin(), more.end());
    }
    if (situations == kMostSituations) continue;
    bool useful = false;
    LR_RETURN_IF_ERROR(records->ScanAs<proto::Insight>(
        RecordKey(Shelf::kInsights, {hit.key}), [&](const proto::Insight& insight) {
          useful |= insight.evidence(0).device().is_cpu() == device.is_cpu();
          AddPrecedents(insight, WorkloadSimilarity(hit.squared_distance), device, advice);
          return absl::OkStatus();
        }));
    situations += useful ? 1 : 0;
  }
  LR_RETURN_IF_ERROR(AddRecalledRecipes(*records, searches, advice));
  AddPastSearches(std::move(searches), device, advice);
  return advice;
}

}  // namespace landrace
