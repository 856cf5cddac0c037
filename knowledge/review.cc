#include "knowledge/review.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "knowledge/techniques.h"
#include "knowledge/vector_index.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr size_t kMostReviewed = 12;
constexpr int kSituationsReviewed = 6;

struct OwnEvidence {
  std::map<uint64_t, proto::Insight> by_insight;
  std::map<std::string, proto::Insight> by_technique;
  std::map<std::string, std::vector<const proto::Attempt*>> attempts;  // Forward ones.

  explicit OwnEvidence(const Lessons& lessons) {
    for (const proto::Attempt& attempt : lessons.attempts) {
      for (const Observation& observation : ObservationsOf(attempt)) {
        const std::string key =
            PureKey(observation.reversed ? attempt.reverse() : attempt.technique());
        Observe(observation, by_insight[observation.insight]);
        Observe(observation, by_technique[key]);
        if (!observation.reversed) attempts[key].push_back(&attempt);
      }
    }
  }
};

void Subtract(const Tally& part, Tally& whole) {
  whole.Add({-part.attempts, -part.failures, -part.timed, -part.gain_sum, -part.gain_squares});
}

ReviewedInsight Reviewed(EditedInsight edited, OwnEvidence& own) {
  const std::string key = PureKey(edited.insight.technique());
  ReviewedInsight reviewed{.predicted = TallyOf(edited.insight),
                           .measured = TallyOf(own.by_technique[key])};
  Subtract(TallyOf(own.by_insight[edited.insight.id()]), reviewed.predicted);
  for (const proto::InsightEdit& edit : edited.edits) {
    if (edit.into() != 0) Subtract(TallyOf(own.by_insight[edit.insight()]), reviewed.predicted);
  }
  std::vector<const proto::Attempt*> attempts = own.attempts[key];
  std::stable_sort(attempts.begin(), attempts.end(),
                   [](const auto* a, const auto* b) { return a->speedup() > b->speedup(); });
  if (!attempts.empty()) reviewed.attempts.push_back(*attempts.front());
  if (attempts.size() > 1) reviewed.attempts.push_back(*attempts.back());
  reviewed.edited = std::move(edited);
  return reviewed;
}

// A prediction that missed, or an author's own words, which are seldom advice as they stand.
double NeedOfReview(const ReviewedInsight& one, double similarity) {
  const auto effect = [](const Tally& tally) {
    return std::lerp(std::clamp(tally.MeanGain(), -0.7, 0.7), -0.3, tally.FailureRate());
  };
  const auto compared =
      static_cast<double>(std::min(one.predicted.attempts, one.measured.attempts));
  const double miss = std::abs(effect(one.predicted) - effect(one.measured)) * std::sqrt(compared);
  const double unpolished = IsIdea(one.edited.insight.technique()) ? 0.1 : 0;
  return similarity * (miss + unpolished + 0.05 * std::abs(effect(one.measured))) /
         static_cast<double>(1 + one.edited.edits.size());
}

}  // namespace

absl::StatusOr<KnowledgeReview> ReviewSearch(const Records& records, const Lessons& lessons) {
  const proto::SearchRecord& search = lessons.searches.at(0);
  LR_ASSIGN_OR_RETURN(const auto index, OpenWorkloadIndex(records));
  LR_ASSIGN_OR_RETURN(const Overlay overlay, Overlay::Read(records));
  OwnEvidence own(lessons);
  std::multimap<double, ReviewedInsight, std::greater<>> ranked;
  int situations = 0;
  for (const VectorIndex::Hit& hit :
       index->Within(WorkloadVector(SituationOf(search.workload())), kFarthestWorkload)) {
    const size_t before = ranked.size();
    LR_RETURN_IF_ERROR(records.ScanAs<proto::Insight>(
        RecordKey(Shelf::kInsights, {hit.key}), [&](proto::Insight& insight) -> absl::Status {
          if (insight.evidence(0).device().is_cpu() != search.device().is_cpu() ||
              !own.by_technique.contains(PureKey(insight.technique()))) {
            return absl::OkStatus();
          }
          LR_ASSIGN_OR_RETURN(auto edited, overlay.Apply(records, std::move(insight)));
          if (!edited) return absl::OkStatus();
          ReviewedInsight reviewed = Reviewed(*std::move(edited), own);
          const double need = NeedOfReview(reviewed, WorkloadSimilarity(hit.squared_distance));
          ranked.emplace(need, std::move(reviewed));
          return absl::OkStatus();
        }));
    if (ranked.size() > before && ++situations == kSituationsReviewed) break;
  }
  KnowledgeReview review{search.workload(), search.device().name()};
  for (auto& [need, reviewed] : ranked) {
    if (review.insights.size() < kMostReviewed) review.insights.push_back(std::move(reviewed));
  }
  return review;
}

}  // namespace landrace
