#include "archive/task_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "archive/content_hash.h"
#include "archive/fitness.h"

namespace landrace {
namespace {

double SaneSeconds(double seconds) { return std::isfinite(seconds) ? std::max(seconds, 0.0) : 0; }

// What a result is worth to the bandit. A new record counts in full, and a better cell counts for
// a little, the less the further it is from the top.
double GainOf(double fitness, double record, const Placement& placement) {
  if (!placement.taken || record == 0) return 0;
  const double nearness = std::pow(std::min(fitness / record, 1.0), 4);
  const double held = placement.displaced_fitness;
  const double in_cell = held == 0 ? 0.1 : std::min(std::log(fitness / held), 0.1);
  return std::max(std::log(fitness / record), 0.0) + 0.1 * nearness * in_cell;
}

}  // namespace

absl::StatusOr<TaskState> TaskState::Load(const proto::ArchiveSettings& settings,
                                          proto::TaskRecord record, CandidateTable candidates) {
  TaskState state;
  LR_ASSIGN_OR_RETURN(state.archive_, Archive::Create(settings, record.archive()));
  state.bandit_.Load(record);
  state.definition_ = std::make_shared<proto::TaskAdded>(std::move(*record.mutable_definition()));
  state.candidates_ = std::move(candidates);
  for (const proto::Candidate& candidate : record.candidates()) {
    if (candidate.id() != state.candidates_.size() + 1) {
      return absl::DataLossError("the candidates are out of order");
    }
    state.Index(state.candidates_.Edit(candidate.id()) = candidate);
  }
  record.clear_definition();
  record.clear_candidates();
  record.clear_candidate_count();
  record.clear_events();
  record.clear_archive();
  record.clear_arms();
  state.record_ = std::move(record);
  return state;
}

proto::TaskRecord TaskState::SaveHead() const {
  proto::TaskRecord record = record_;
  record.set_candidate_count(candidates_.size());
  *record.mutable_archive() = archive_.Save();
  bandit_.Save(record);
  return record;
}

proto::TaskRecord TaskState::Save() const {
  proto::TaskRecord record = SaveHead();
  *record.mutable_definition() = definition();
  for (const proto::Candidate& candidate : candidates_) *record.add_candidates() = candidate;
  return record;
}

void TaskState::Pack() {
  std::set<int64_t> keep = {kAnchorId, candidates_.Leader()};
  for (const Grid& grid : archive_.islands()) {
    for (const auto& [cell, elite] : grid.cells()) keep.insert(elite.id());
  }
  candidates_.Pack(keep);
}

void TaskState::Index(const proto::Candidate& candidate) {
  candidates_.Reindex(candidate, archive_.CellOf(candidate));
}

absl::Status TaskState::Check(const proto::Event& event) const {
  bool fits = true;
  switch (event.kind_case()) {
    case proto::Event::kBinding:
      fits = evaluations() == 0;
      break;
    case proto::Event::kProposal:
      fits = bound() && event.proposal().id() == candidates().size() + 1;
      break;
    case proto::Event::kResult:
      fits = unanswered().contains(event.result().id()) &&
             event.result().result().verdict() != proto::VERDICT_UNSPECIFIED;
      break;
    case proto::Event::kRemeasurement:
      fits = Find(event.remeasurement().id()) != nullptr &&
             !unanswered().contains(event.remeasurement().id()) &&
             event.remeasurement().result().verdict() != proto::VERDICT_UNSPECIFIED;
      break;
    case proto::Event::kCounters:
      fits = Find(event.counters().id()) != nullptr;
      break;
    case proto::Event::kPeers:
      fits = Find(event.peers().id()) != nullptr;
      break;
    case proto::Event::kFinish:
      if (event.finish().winner() != 0) {
        const proto::Candidate* winner = Find(event.finish().winner());
        fits = winner != nullptr && winner->has_confirmation();
      }
      break;
    case proto::Event::KIND_NOT_SET:
      fits = false;
      break;
    default:
      break;
  }
  if (fits) return absl::OkStatus();
  return absl::DataLossError(fmt::format("an event of kind {} does not follow from those before it",
                                         static_cast<int>(event.kind_case())));
}

absl::Status TaskState::Apply(uint64_t number, const proto::Event& event) {
  LR_RETURN_IF_ERROR(Check(event));
  record_.set_search_seconds(std::max(search_seconds(), event.search_seconds()));
  if (event.has_binding()) *record_.mutable_binding() = event.binding();
  if (event.has_proposal()) AddProposal(number, event.proposal());
  if (event.has_result()) AddResult(number, event.result());
  if (event.has_remeasurement()) AddRemeasurement(number, event.remeasurement());
  if (event.has_counters()) AddCounters(number, event.counters());
  if (event.has_peers()) record_.set_peers_event(number);
  if (event.has_stop()) record_.set_stop_reason(event.stop().reason());
  if (event.has_finish()) *record_.mutable_finish() = event.finish();
  if (event.has_reopen()) Reopen();
  return absl::OkStatus();
}

void TaskState::AddProposal(uint64_t number, const proto::Proposal& proposal) {
  proto::Candidate& candidate = candidates_.Edit(proposal.id());
  candidate.set_id(proposal.id());
  candidate.set_parent(proposal.parent());
  candidate.set_island(proposal.island());
  candidate.set_emitter(proposal.emitter());
  candidate.set_arm(proposal.arm());
  candidate.set_opening(proposal.opening());
  candidate.set_source_hash(SourceHash(proposal.kernel()));
  candidate.set_proposal_event(number);
  candidate.set_emit_seconds(SaneSeconds(proposal.emit_seconds()));
  Index(candidate);
}

void TaskState::AddResult(uint64_t number, const proto::Outcome& outcome) {
  const proto::Result& result = outcome.result();
  double record = 0;
  candidates_.Rank([&](int64_t id) {
    record = candidates_.rows()[id - 1].fitness;
    return false;
  });
  proto::Candidate& candidate = candidates_.Edit(outcome.id());
  candidate.set_carried(outcome.carried());
  *candidate.mutable_features() = result.features();
  candidate.set_compile_seconds(SaneSeconds(result.compile_seconds()));
  candidate.set_device_seconds(SaneSeconds(result.device_seconds()));

  const uint64_t wrong_since = candidates_.WrongSince(result.features().binary_hash());
  if (result.verdict() != proto::VERDICT_CORRECT) {
    Fail(candidate, result.verdict(), number);
  } else if (wrong_since != 0) {
    Fail(candidate, proto::VERDICT_WRONG, wrong_since);
  } else {
    candidate.set_verdict(proto::VERDICT_CORRECT);
    candidate.set_verdict_event(number);
    candidate.set_all_families(result.all_families());
    *candidate.mutable_profile() = result.profile();
    *candidate.mutable_search() = MeasurementOf(result, number);
    if (!archive_.CellOf(candidate)) candidate.clear_search();
    Index(candidate);
  }

  const Placement placement = archive_.Add(candidate, Find(candidate.parent()));
  // The opening's gains come from an empty archive, and would drown all later ones.
  if (candidate.opening()) return;
  bandit_.Reward(
      ArmName(candidate.emitter(), candidate.arm()),
      GainOf(Fitness(candidate.search()), record, placement),
      candidate.emit_seconds() + candidate.compile_seconds() + candidate.device_seconds());
}

void TaskState::AddRemeasurement(uint64_t number, const proto::Outcome& outcome) {
  const proto::Result& result = outcome.result();
  proto::Candidate& candidate = candidates_.Edit(outcome.id());
  const proto::Measurement measurement = MeasurementOf(result, number);
  if (result.verdict() != proto::VERDICT_CORRECT) {
    Fail(candidate, result.verdict(), number);
  } else if (!result.all_families() || Fitness(measurement) == 0) {
    Strike(candidate);
  } else if (candidate.has_search()) {
    candidate.set_all_families(true);
    *candidate.mutable_confirmation() = measurement;
    Index(candidate);
  }
}

void TaskState::AddCounters(uint64_t number, const proto::Outcome& outcome) {
  proto::Candidate& candidate = candidates_.Edit(outcome.id());
  candidate.set_counters_event(number);
  record_.set_counters_asked(counters_asked() + 1);
  if (outcome.result().profile().has_counters()) {
    *candidate.mutable_profile() = outcome.result().profile();
  } else {
    record_.set_counters_refusal_event(number);
  }
  Index(candidate);
}

// A wrong answer also condemns every other source of the same binary, whatever it has passed.
void TaskState::Fail(proto::Candidate& candidate, proto::Verdict verdict, uint64_t number) {
  const auto condemn = [&](proto::Candidate& failed) {
    failed.set_verdict(verdict);
    failed.set_verdict_event(number);
    Strike(failed);
    Index(failed);
  };
  condemn(candidate);
  const uint64_t binary = candidate.features().binary_hash();
  if (verdict != proto::VERDICT_WRONG || binary == 0) return;
  for (const int64_t twin : candidates_.TakeTwins(binary)) {
    if (candidates_.rows()[twin - 1].verdict == proto::VERDICT_CORRECT) {
      condemn(candidates_.Edit(twin));
    }
  }
}

// Takes away a candidate's fitness, and with it any cell.
void TaskState::Strike(proto::Candidate& candidate) {
  if (!candidate.has_search()) return;
  candidate.clear_search();
  candidate.clear_confirmation();
  candidate.clear_all_families();
  Index(candidate);
  archive_.Remove(candidate.id(), candidates_.rows());
}

void TaskState::Reopen() {
  record_.clear_stop_reason();
  record_.clear_finish();
  record_.clear_peers_event();
  record_.clear_counters_refusal_event();
  const std::set<int64_t> revisited = candidates_.revisited();
  for (const int64_t id : revisited) {
    proto::Candidate& candidate = candidates_.Edit(id);
    candidate.clear_confirmation();
    if (!candidate.profile().has_counters()) candidate.clear_counters_event();
    Index(candidate);
  }
}

absl::Status TaskState::Reconfigure(const proto::ArchiveSettings& settings) {
  LR_ASSIGN_OR_RETURN(archive_, Archive::Create(settings));
  proto::Candidate scratch;
  for (const proto::Candidate& candidate : candidates_) {
    if (candidate.verdict() == proto::VERDICT_UNSPECIFIED) continue;
    Index(candidate);
    const int64_t parent = candidate.parent();
    const bool known = parent >= 1 && parent <= candidates_.size();
    archive_.Add(candidate, known ? &candidates_.Peek(parent, scratch) : nullptr);
  }
  return absl::OkStatus();
}

double TaskState::Advantage(const std::string& arm) const {
  return archive_.settings().no_bandit() ? 1 : bandit_.Advantage(arm);
}

int64_t TaskState::evaluations() const {
  return candidates_.size() - std::ssize(unanswered()) - candidates_.carried();
}

bool TaskState::HasProposed(const proto::Kernel& kernel) const {
  return candidates_.HasSource(SourceHash(kernel));
}

std::vector<const proto::Candidate*> TaskState::Fittest(int count) const {
  std::vector<const proto::Candidate*> fittest;
  if (count <= 0) return fittest;
  std::unordered_set<uint64_t> binaries;
  candidates_.Rank([&](int64_t id) {
    const uint64_t binary = candidates_.rows()[id - 1].binary_hash;
    if (binary == 0 || binaries.insert(binary).second) fittest.push_back(Find(id));
    return std::ssize(fittest) < count;
  });
  return fittest;
}

const proto::Candidate* TaskState::Leader() const { return Find(candidates_.Leader()); }

const proto::Candidate* TaskState::TimeToBeat() const {
  if (const proto::Candidate* leader = Leader()) return leader;
  const proto::Candidate* anchor = Find(kAnchorId);
  return anchor != nullptr && anchor->has_search() ? anchor : nullptr;
}

bool TaskState::AnchorIsPlainProgram() const {
  const proto::Task& task = definition().task();
  return task.references().empty() &&
         std::ranges::none_of(task.starts(), [&](const proto::KernelFile& start) {
           return start.file().text() == binding().anchor().source();
         });
}

const proto::Candidate* TaskState::Confirmed() const {
  for (const int64_t id : candidates_.revisited()) {
    if (Find(id)->confirmation().confirmed()) return Find(id);
  }
  return nullptr;
}

const proto::Candidate* TaskState::Best() const {
  const proto::Candidate* winner = Find(finish().winner());
  return winner != nullptr ? winner : Leader();
}

}  // namespace landrace
