#include "archive/comparisons.h"

#include <algorithm>

namespace landrace {
namespace {

bool AreOneKernel(const TaskState& task, int64_t one, int64_t other) {
  const std::vector<CandidateRow>& rows = task.candidates().rows();
  const uint64_t binary = rows[one - 1].binary_hash;
  return one == other || (binary != 0 && binary == rows[other - 1].binary_hash);
}

// Its one entry is an Outcome.
std::string BequestJournal(int64_t index) { return "disagreement/" + std::to_string(index); }

absl::StatusOr<std::optional<proto::Outcome>> InheritedDisagreement(const Store& store,
                                                                    const TaskState& task) {
  const auto& tasks = store.state().tasks();
  const auto own = std::find_if(tasks.begin(), tasks.end(), [&](const TaskState& other) {
    return other.definition().folder() == task.definition().folder();
  });
  const std::vector<uint64_t>& journal = store.state().Journal(BequestJournal(own - tasks.begin()));
  std::optional<proto::Outcome> inherited;
  if (journal.empty()) return inherited;
  LR_ASSIGN_OR_RETURN(const std::string bytes, store.EntryAt(journal.front()));
  if (!inherited.emplace().ParseFromString(bytes))
    return absl::DataLossError("a task's inherited disagreement is damaged");
  return inherited;
}

}  // namespace

std::string ComparisonJournal(const TaskState& task) {
  return "comparisons/" + task.definition().folder();
}

absl::StatusOr<std::optional<proto::Outcome>> StandingDisagreement(const Store& store,
                                                                   const TaskState& task) {
  const proto::Candidate* best = task.Best();
  if (best == nullptr) return std::optional<proto::Outcome>();
  LR_ASSIGN_OR_RETURN(std::optional<proto::Outcome> standing, InheritedDisagreement(store, task));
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

absl::StatusOr<std::optional<proto::Event>> BequeathedDisagreement(const Store& store,
                                                                   const TaskState& task,
                                                                   int heir) {
  LR_ASSIGN_OR_RETURN(const auto standing, StandingDisagreement(store, task));
  std::optional<proto::Event> event;
  if (!standing) return event;
  proto::Outcome bequest;
  bequest.mutable_result()->set_verdict(proto::VERDICT_WRONG);
  bequest.mutable_result()->set_reason(standing->result().reason());
  proto::JournalEntry& entry = *event.emplace().mutable_entry();
  entry.set_journal(BequestJournal(heir));
  entry.set_content(bequest.SerializeAsString());
  return event;
}

}  // namespace landrace
