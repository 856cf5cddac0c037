#include "knowledge/learning.h"

#include <algorithm>
#include <deque>
#include <set>
#include <unordered_map>
#include <utility>

#include "knowledge/insights.h"
#include "knowledge/refiling.h"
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

template <typename Record>
bool Supersedes(const Record& record, const Record& other) {
  return record.revision() > other.revision();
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
    Enter(IsMisfiled(attempt.workload()) ? refiled_.emplace_back(Refiled(attempt)) : attempt);
    ++learned_.attempts;
    return absl::OkStatus();
  }

  absl::Status Add(const proto::SearchRecord& given) {
    const proto::SearchRecord& search = IsMisfiled(given.workload()) ? Refiled(given) : given;
    proto::SearchRecord old;
    LR_ASSIGN_OR_RETURN(const bool known, records_.Get(SearchKey(search), old));
    if (known && !Supersedes(search, old)) return absl::OkStatus();
    if (!known) stats_.set_searches(stats_.searches() + 1);
    changes_[SearchKey(search)] = search.SerializeAsString();
    ++learned_.searches;
    return AddWorkload(search.workload());
  }

  absl::Status Add(const proto::KeptPrompt& prompt) {
    LR_ASSIGN_OR_RETURN(const bool is_new, Put(Shelf::kPrompts, prompt, learned_.prompts));
    stats_.set_prompts(stats_.prompts() + (is_new ? 1 : 0));
    return absl::OkStatus();
  }

  absl::Status Add(const proto::InsightEdit& edit) {
    LR_ASSIGN_OR_RETURN(const bool is_new, Put(Shelf::kEdits, edit, learned_.edits));
    stats_.set_edits(stats_.edits() + (is_new ? 1 : 0));
    return absl::OkStatus();
  }

  template <typename Record>
  absl::Status AddAll(const std::vector<Record>& list) {
    for (const auto& [id, record] : LatestOf(list)) LR_RETURN_IF_ERROR(Add(*record));
    return absl::OkStatus();
  }

  // Brings the stored records up to kFiling. It must be a write of its own.
  absl::Status Refile() {
    LR_RETURN_IF_ERROR(records_.ScanAs<proto::SearchRecord>(
        RecordKey(Shelf::kSearches), [&](const proto::SearchRecord& search) {
          if (!IsMisfiled(search.workload())) return absl::OkStatus();
          changes_[SearchKey(search)] = std::nullopt;
          stats_.set_searches(stats_.searches() - 1);
          return Add(search);
        }));
    if (changes_.empty()) return absl::OkStatus();
    return records_.ScanAs<proto::Attempt>(RecordKey(Shelf::kAttempts),
                                           [&](const proto::Attempt& attempt) {
                                             if (!IsMisfiled(attempt.workload()))
                                               return absl::OkStatus();
                                             Retract(attempt);
                                             Enter(refiled_.emplace_back(Refiled(attempt)));
                                             return absl::OkStatus();
                                           });
  }

  absl::StatusOr<Learned> Commit() {
    if (changes_.empty()) return learned_;
    stats_.set_writes(stats_.writes() + 1);
    stats_.set_filing(std::max(stats_.filing(), kFiling));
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

  // Whether it is the first with its id.
  template <typename Record>
  absl::StatusOr<bool> Put(Shelf shelf, const Record& record, int64_t& changed) {
    Record old;
    LR_ASSIGN_OR_RETURN(const bool known, records_.Get(RecordKey(shelf, {record.id()}), old));
    if (known && !Supersedes(record, old)) return false;
    changes_[RecordKey(shelf, {record.id()})] = record.SerializeAsString();
    ++changed;
    return !known;
  }

  // The attempt must outlive the write.
  void Enter(const proto::Attempt& attempt) {
    changes_[RecordKey(Shelf::kAttempts, {attempt.id()})] = attempt.SerializeAsString();
    Count(attempt, 1);
    for (const Observation& observation : ObservationsOf(attempt)) {
      changes_[RecordKey(Shelf::kMembers, {observation.insight, attempt.id()})] = "";
      touched_[{observation.situation, observation.insight}].added.push_back(observation);
    }
  }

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
  std::deque<proto::Attempt> refiled_;
  Learned learned_;
};

}  // namespace

absl::StatusOr<Learned> Learn(Records& records, const Lessons& lessons) {
  LR_ASSIGN_OR_RETURN(proto::KnowledgeStats stats, records.Stats());
  if (stats.filing() < kFiling) {
    Intake refiling(records, stats);
    LR_RETURN_IF_ERROR(refiling.Refile());
    LR_RETURN_IF_ERROR(refiling.Commit().status());
    LR_ASSIGN_OR_RETURN(stats, records.Stats());
  }
  Intake intake(records, std::move(stats));
  LR_RETURN_IF_ERROR(intake.AddAll(lessons.attempts));
  LR_RETURN_IF_ERROR(intake.AddAll(lessons.searches));
  LR_RETURN_IF_ERROR(intake.AddAll(lessons.prompts));
  LR_RETURN_IF_ERROR(intake.AddAll(lessons.edits));
  return intake.Commit();
}

absl::Status LearnFrom(Records& records, const SearchLog& log) {
  if (log.state.evaluations() == 0) return absl::OkStatus();
  // Any refiling comes first, as it decides where the search's record is.
  LR_RETURN_IF_ERROR(Learn(records, {}).status());
  proto::SearchRecord heading = SearchHeading(log);
  proto::SearchRecord old;
  // A search that is filed under its coarse facts stays there, or it would count twice.
  const proto::WorkloadFacts coarse = CoarseWorkload(log.task);
  LR_ASSIGN_OR_RETURN(
      const bool is_coarse,
      records.Get(RecordKey(Shelf::kSearches, {WorkloadId(coarse), heading.id()}), old));
  if (is_coarse) *heading.mutable_workload() = coarse;
  LR_ASSIGN_OR_RETURN(const bool known, records.Get(SearchKey(heading), old));
  if (known && old.watermark() == heading.watermark()) return absl::OkStatus();
  const auto is_news = [&](const proto::Attempt& attempt) -> absl::StatusOr<bool> {
    proto::Attempt stored;
    LR_ASSIGN_OR_RETURN(const bool is_stored,
                        records.Get(RecordKey(Shelf::kAttempts, {attempt.id()}), stored));
    return !is_stored || Supersedes(attempt, stored);
  };
  const auto learn = [&](Lessons lessons) {
    for (proto::SearchRecord& search : lessons.searches) {
      search.set_revision(old.revision() + 1);
      *search.mutable_workload() = heading.workload();
    }
    return Learn(records, lessons).status();
  };
  return HandOverLessons(log, {is_news, learn});
}

}  // namespace landrace
