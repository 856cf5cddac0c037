#include "cli/summary.h"

#include <fmt/format.h>

#include <unordered_set>

#include "archive/files.h"
#include "archive/fitness.h"
#include "archive/profile.h"
#include "cli/words.h"
#include "coordinator/best_file.h"
#include "coordinator/policy.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

absl::StatusOr<BestKernel> DescribeBest(const Store& store, const TaskState& state,
                                        const Task& task, const proto::Candidate& candidate) {
  BestKernel best;
  best.candidate = &candidate;
  LR_ASSIGN_OR_RETURN(best.proposal, store.ProposalOf(candidate));
  best.confirmed = candidate.has_confirmation();
  best.measurement = best.confirmed ? candidate.confirmation() : candidate.search();
  best.faster = candidate.id() != kAnchorId && IsFasterThanAnchor(best.measurement);
  LR_ASSIGN_OR_RETURN(best.result, store.ResultAt(best.measurement.event()));
  best.notes = NotesOf(best.result);
  best.profile = candidate.profile();
  Profiler(task, state.binding().device())
      .Complete(candidate.features(), best.measurement.timing().ms(), best.profile);
  const std::filesystem::path file = store.BestFile(state);
  LR_ASSIGN_OR_RETURN(const std::string text, BestFileText(best.proposal.kernel()));
  if (FileContents(file) == text) best.file = file;
  return best;
}

absl::Status AddNotes(const Store& store, const TaskState& state, TaskSummary& summary) {
  const proto::Candidate* first = state.Find(kAnchorId);
  if (!state.binding().note().empty()) {
    summary.notes.push_back(state.binding().note());
  } else if (first != nullptr && first->verdict() > proto::VERDICT_CORRECT) {
    LR_ASSIGN_OR_RETURN(const proto::Result failure, store.ResultAt(first->verdict_event()));
    summary.notes.push_back(RejectedBaselineText(failure));
  }
  if (state.counters_refusal_event() != 0) {
    LR_ASSIGN_OR_RETURN(const proto::Result refusal,
                        store.ResultAt(state.counters_refusal_event()));
    summary.why_no_counters = refusal.notes().empty() ? refusal.reason() : refusal.notes(0);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TaskSummary> Summarize(const Store& store, const TaskState& state) {
  TaskSummary summary;
  LR_ASSIGN_OR_RETURN(summary.task, FromProto(state.definition().task()));
  if (state.bound()) summary.limit_ms = LimitMs(summary.task, state.binding().device());
  if (state.Best() != nullptr) {
    LR_ASSIGN_OR_RETURN(summary.best, DescribeBest(store, state, summary.task, *state.Best()));
  }
  LR_RETURN_IF_ERROR(AddNotes(store, state, summary));
  std::unordered_set<uint64_t> binaries;
  for (const proto::Candidate& candidate : state.candidates()) {
    if (candidate.verdict() != proto::VERDICT_UNSPECIFIED) ++summary.verdicts[candidate.verdict()];
    binaries.insert(candidate.features().binary_hash());
  }
  binaries.erase(0);
  summary.distinct_binaries = static_cast<int64_t>(binaries.size());
  return summary;
}

std::string SpeedupText(const BestKernel& best, const std::string& baseline) {
  return SpeedupText(best.measurement, best.faster, baseline);
}

}  // namespace landrace
