#include "knowledge/learning.h"

#include <set>
#include <unordered_map>
#include <utility>

#include "knowledge/insights.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

bool HasFailed(const proto::Attempt& attempt) {
  return attempt.verdict() != proto::VERDICT_CORRECT;
}

bool Supersedes(const proto::Attempt& attempt, const proto::Attempt& other) {
  return std::pair(HasFailed(attempt), attempt.revision()) >
         std::pair(HasFailed(other), other.revision());
}

bool Supersedes(const proto::SearchRecord& search, const proto::SearchRecord& other) {
  return search.revision() > other.revision();
}

// The one that holds, for each id.
template <typename Record>
std::unordered_map<uint64_t, const Record*> LatestOf(const std::vector<Record>& list) {
  std::unordered_map<uint64_t, const Record*> latest;
  for (const Record& record : list) {
    const Record*& held = latest[record.id()];
    if (held == nullptr || Supersedes(record, *held)) held = &record;
  }
  return latest;
}

std::string SearchKey(const proto::SearchRecord& search) {
  return RecordKey(Shelf::kSearches, {WorkloadId(search.workload()), search.id()});
}

// One write in the making.
class Intake {
 public:
  Intake(Records& records, proto::KnowledgeStats stats)
      : records_(records), stats_(std::move(stats)) {}

  absl::Status Add(const proto::Attempt& attempt) {
    const std::string key = RecordKey(Shelf::kAttempts, {attempt.id()});
    proto::Attempt old;
    LR_ASSIGN_OR_RETURN(const bool known, records_.Get(key, old));
    if (known && !Supersedes(attempt, old)) return absl::OkStatus();
    if (known) Retract(old);
    changes_[key] = attempt.SerializeAsString();
    Count(attempt, 1);
    for (const Observation& observation : ObservationsOf(attempt)) {
      changes_[RecordKey(Shelf::kMembers, {observation.insight, attempt.id()})] = "";
      touched_[{observation.situation, observation.insight}].added.push_back(observation);
    }
    ++learned_.attempts;
    return absl::OkStatus();
  }

  absl::Status Add(const proto::SearchRecord& search) {
    proto::SearchRecord old;
    LR_ASSIGN_OR_RETURN(const bool known, records_.Get(SearchKey(search), old));
    if (known && !Supersedes(search, old)) return absl::OkStatus();
    if (!known) stats_.set_searches(stats_.searches() + 1);
    changes_[SearchKey(search)] = search.SerializeAsString();
    ++learned_.searches;
    return AddWorkload(search.workload());
  }

  absl::StatusOr<Learned> Commit() {
    if (changes_.empty()) return learned_;
    for (const auto& [ids, touch] : touched_) {
      LR_RETURN_IF_ERROR(UpdateInsight(ids.first, ids.second, touch));
    }
    changes_[RecordKey(Shelf::kStats)] = stats_.SerializeAsString();
    LR_RETURN_IF_ERROR(records_.Write(changes_));
    return learned_;
  }

 private:
  struct Touch {
    std::vector<Observation> added;
    std::set<uint64_t> retracted;  // Attempts.
  };

  void Count(const proto::Attempt& attempt, int step) {
    stats_.set_attempts(stats_.attempts() + step);
    if (HasFailed(attempt)) stats_.set_failures(stats_.failures() + step);
    (*stats_.mutable_devices())[attempt.device().name()] += step;
  }

  void Retract(const proto::Attempt& attempt) {
    Count(attempt, -1);
    for (const Observation& observation : ObservationsOf(attempt)) {
      changes_[RecordKey(Shelf::kMembers, {observation.insight, attempt.id()})] = std::nullopt;
      touched_[{observation.situation, observation.insight}].retracted.insert(attempt.id());
    }
  }

  absl::Status AddWorkload(const proto::WorkloadFacts& workload) {
    const uint64_t id = WorkloadId(workload);
    if (!workloads_.insert(id).second) return absl::OkStatus();
    proto::WorkloadFacts old;
    LR_ASSIGN_OR_RETURN(const bool known, records_.Get(RecordKey(Shelf::kWorkloads, {id}), old));
    if (known) return absl::OkStatus();
    changes_[RecordKey(Shelf::kWorkloads, {id})] = workload.SerializeAsString();
    stats_.set_workloads_digest(stats_.workloads_digest() + id);
    return absl::OkStatus();
  }

  // An example cannot be taken back, so the insight is summed again from the attempts that stay.
  absl::Status Recount(uint64_t id, const Touch& touch, proto::Insight& insight) const {
    insight.Clear();
    return records_.Scan(
        RecordKey(Shelf::kMembers, {id}), [&](std::string_view key, std::string_view /*value*/) {
          if (touch.retracted.contains(LastIdOf(key))) return absl::OkStatus();
          proto::Attempt member;
          LR_RETURN_IF_ERROR(
              records_.Get(RecordKey(Shelf::kAttempts, {LastIdOf(key)}), member).status());
          for (const Observation& observation : ObservationsOf(member)) {
            if (observation.insight == id) Observe(observation, insight);
          }
          return absl::OkStatus();
        });
  }

  absl::Status UpdateInsight(uint64_t situation, uint64_t id, const Touch& touch) {
    const std::string key = RecordKey(Shelf::kInsights, {situation, id});
    proto::Insight insight;
    LR_ASSIGN_OR_RETURN(const bool was_there, records_.Get(key, insight));
    if (!touch.retracted.empty()) LR_RETURN_IF_ERROR(Recount(id, touch, insight));
    for (const Observation& observation : touch.added) Observe(observation, insight);
    const bool stays = !insight.evidence().empty();
    stats_.set_insights(stats_.insights() + (stays ? 1 : 0) - (was_there ? 1 : 0));
    changes_[key] = stays ? std::optional(insight.SerializeAsString()) : std::nullopt;
    return stays ? AddWorkload(insight.situation()) : absl::OkStatus();
  }

  Records& records_;
  proto::KnowledgeStats stats_;
  RecordChanges changes_;
  std::map<std::pair<uint64_t, uint64_t>, Touch> touched_;  // By situation and insight.
  std::set<uint64_t> workloads_;                            // Known to be stored by this write.
  Learned learned_;
};

}  // namespace

absl::StatusOr<Learned> Learn(Records& records, const Lessons& lessons) {
  LR_ASSIGN_OR_RETURN(proto::KnowledgeStats stats, records.Stats());
  Intake intake(records, std::move(stats));
  for (const auto& [id, attempt] : LatestOf(lessons.attempts)) {
    LR_RETURN_IF_ERROR(intake.Add(*attempt));
  }
  for (const auto& [id, search] : LatestOf(lessons.searches)) {
    LR_RETURN_IF_ERROR(intake.Add(*search));
  }
  return intake.Commit();
}

absl::Status LearnFrom(Records& records, const SearchLog& log) {
  if (log.state.evaluations() == 0) return absl::OkStatus();
  const proto::SearchRecord heading = SearchHeading(log);
  proto::SearchRecord old;
  LR_ASSIGN_OR_RETURN(const bool known, records.Get(SearchKey(heading), old));
  if (known && old.watermark() == heading.watermark()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(Lessons lessons, LessonsOf(log));
  lessons.searches[0].set_revision(old.revision() + 1);
  return Learn(records, lessons).status();
}

}  // namespace landrace
