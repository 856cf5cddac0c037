#include "cli/summary.h"

#include <fmt/format.h>

#include <unordered_set>

#include "archive/files.h"
#include "archive/fitness.h"
#include "coordinator/policy.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

absl::StatusOr<BestKernel> DescribeBest(const Store& store, const TaskState& state,
                                        const proto::Candidate& candidate) {
  BestKernel best;
  best.candidate = &candidate;
  LR_ASSIGN_OR_RETURN(best.proposal, store.ProposalOf(candidate));
  best.confirmed = candidate.has_confirmation();
  best.measurement = best.confirmed ? candidate.confirmation() : candidate.search();
  best.faster = candidate.id() != kAnchorId && IsFasterThanAnchor(best.measurement);
  LR_ASSIGN_OR_RETURN(const proto::Result result, store.ResultAt(best.measurement.event()));
  best.notes.assign(result.notes().begin(), result.notes().end());
  const std::filesystem::path file = store.BestFile(state);
  if (FileContents(file) == best.proposal.kernel().source()) best.file = file;
  return best;
}

}  // namespace

absl::StatusOr<TaskSummary> Summarize(const Store& store, const TaskState& state) {
  TaskSummary summary;
  LR_ASSIGN_OR_RETURN(summary.task, FromProto(state.definition().task()));
  if (state.bound()) summary.limit_ms = LimitMs(summary.task, state.binding().device());
  if (state.Best() != nullptr) {
    LR_ASSIGN_OR_RETURN(summary.best, DescribeBest(store, state, *state.Best()));
  }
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
  const double speedup = Fitness(best.measurement);
  if (best.faster) return fmt::format("{:.2f}x faster than the {}", speedup, baseline);
  return fmt::format("no faster than the baseline: {:.2f}x the speed of the {}", speedup, baseline);
}

}  // namespace landrace
