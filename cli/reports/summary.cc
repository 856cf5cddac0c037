#include "cli/reports/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "archive/comparisons.h"
#include "archive/files.h"
#include "archive/fitness.h"
#include "archive/profile.h"
#include "cli/shell/words.h"
#include "coordinator/best_file.h"
#include "coordinator/policy.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

Speedup OverFastestPeer(const proto::Result& result) {
  const proto::Peer& peer = *std::min_element(
      result.peers().begin(), result.peers().end(),
      [](const proto::Peer& a, const proto::Peer& b) { return a.timing().ms() < b.timing().ms(); });
  Speedup speedup{.baseline = peer.name(), .faster = result.comparison().faster()};
  *speedup.measurement.mutable_timing() = peer.kernel();
  *speedup.measurement.mutable_anchor() = peer.timing();
  *speedup.measurement.mutable_comparison() = result.comparison();
  return speedup;
}

absl::StatusOr<BestKernel> DescribeBest(const Store& store, const TaskState& state,
                                        const TaskSummary& summary,
                                        const proto::Candidate& candidate) {
  BestKernel best;
  best.candidate = &candidate;
  LR_ASSIGN_OR_RETURN(best.proposal, store.ProposalOf(candidate));
  best.confirmed = candidate.has_confirmation();
  const proto::Measurement& measurement =
      best.confirmed ? candidate.confirmation() : candidate.search();
  best.over_anchor = {state.binding().baseline(), measurement,
                      candidate.id() != kAnchorId && IsFasterThanAnchor(measurement)};
  const bool has_peers = summary.peers && !summary.peers->peers().empty();
  best.speedup = has_peers ? OverFastestPeer(*summary.peers) : best.over_anchor;
  LR_ASSIGN_OR_RETURN(best.result, store.ResultAt(measurement.event()));
  best.notes = NotesOf(best.result);
  best.profile = candidate.profile();
  Profiler(summary.task, state.binding().device())
      .Complete(candidate.features(), best.speedup.measurement.timing().ms(), best.profile);
  const std::filesystem::path file = store.BestFile(state);
  LR_ASSIGN_OR_RETURN(const std::string text, BestFileText(best.proposal.kernel()));
  if (FileContents(file) == text) best.file = file;
  return best;
}

void AddDisagreement(const TaskState& state, const proto::Outcome& comparison,
                     TaskSummary& summary) {
  proto::Result& result = summary.peers.emplace(comparison.result());
  if (comparison.id() == 0) {
    result.set_reason(result.reason() + " (found in the run that this one began from)");
  } else if (comparison.id() != state.Best()->id()) {
    result.set_reason(
        fmt::format("{} (found with candidate {})", result.reason(), comparison.id()));
    result.clear_peers();  // Those times are the other's.
  }
  summary.notes.assign(result.notes().begin(), result.notes().end());
  summary.disagreement = "the exported module disagrees with PyTorch: " + result.reason();
}

// Says which baseline a task from PyTorch has, unless that is the better of its two peers.
absl::Status AddPeers(const Store& store, const TaskState& state, TaskSummary& summary) {
  if (!summary.task.module || state.Best() == nullptr) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const auto disagreement, StandingDisagreement(store, state));
  if (disagreement) {
    AddDisagreement(state, *disagreement, summary);
    return absl::OkStatus();
  }
  std::string why_not = !state.finished() ? "the search is not finished"
                        : store.state().settings().no_peers()
                            ? "the run has --no-peers, or `serve` lacks --peers"
                            : "no worker answered for it";
  if (state.peers_event() != 0) {
    LR_ASSIGN_OR_RETURN(summary.peers, store.ResultAt(state.peers_event()));
    const proto::Result& result = *summary.peers;
    summary.notes.assign(result.notes().begin(), result.notes().end());
    if (!result.peers().empty()) return absl::OkStatus();
    why_not = result.reason();
  }
  const bool compared = summary.peers && summary.peers->verdict() == proto::VERDICT_CORRECT;
  summary.notes.push_back(
      fmt::format("the baseline is the {}, as PyTorch was {}: {}", state.binding().baseline(),
                  compared ? "not timed" : "neither timed nor compared", why_not));
  return absl::OkStatus();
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
  LR_RETURN_IF_ERROR(AddPeers(store, state, summary));
  if (state.Best() != nullptr) {
    LR_ASSIGN_OR_RETURN(summary.best, DescribeBest(store, state, summary, *state.Best()));
  }
  LR_RETURN_IF_ERROR(AddNotes(store, state, summary));
  std::vector<uint64_t> binaries;
  for (const CandidateRow& row : state.candidates().rows()) {
    if (row.verdict != proto::VERDICT_UNSPECIFIED) ++summary.verdicts[row.verdict];
    if (row.binary_hash != 0) binaries.push_back(row.binary_hash);
  }
  std::sort(binaries.begin(), binaries.end());
  summary.distinct_binaries = std::unique(binaries.begin(), binaries.end()) - binaries.begin();
  return summary;
}

std::string SpeedupText(const Speedup& speedup) {
  return SpeedupText(speedup.measurement, speedup.faster, speedup.baseline);
}

bool PyTorchDisagrees(const Store& store, const TaskState& state) {
  const auto disagreement = StandingDisagreement(store, state);
  return disagreement.ok() && disagreement->has_value();
}

}  // namespace landrace
