#include "archive/comparisons.h"

namespace landrace {
namespace {

bool AreOneKernel(const TaskState& task, int64_t one, int64_t other) {
  const std::vector<CandidateRow>& rows = task.candidates().rows();
  const uint64_t binary = rows[one - 1].binary_hash;
  return one == other || (binary != 0 && binary == rows[other - 1].binary_hash);
}

}  // namespace

std::string ComparisonJournal(const TaskState& task) {
  return "comparisons/" + task.definition().folder();
}

absl::StatusOr<std::optional<proto::Outcome>> StandingDisagreement(const Store& store,
                                                                   const TaskState& task) {
  std::optional<proto::Outcome> standing;
  const proto::Candidate* best = task.Best();
  if (best == nullptr) return standing;
  bool agreed = false;
  for (const uint64_t number : store.state().Journal(ComparisonJournal(task))) {
    LR_ASSIGN_OR_RETURN(const proto::Event event, store.EventAt(number));
    if (!event.has_peers() || task.Find(event.peers().id()) == nullptr) continue;
    const bool of_best = AreOneKernel(task, event.peers().id(), best->id());
    if (event.peers().result().verdict() == proto::VERDICT_WRONG) {
      standing = event.peers();
      if (of_best) return standing;
    } else if (event.peers().result().verdict() == proto::VERDICT_CORRECT) {
      standing.reset();
      agreed |= of_best;
    }
  }
  if (agreed) standing.reset();
  return standing;
}

}  // namespace landrace
