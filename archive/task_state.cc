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
                                          proto::TaskRecord record) {
  TaskState state;
  LR_ASSIGN_OR_RETURN(state.archive_, Archive::Create(settings, record.archive()));
  state.bandit_.Load(record);
  record.clear_archive();
  record.clear_arms();
  state.record_ = std::move(record);
  for (const proto::Candidate& candidate : state.candidates()) state.Index(candidate);
  return state;
}

proto::TaskRecord TaskState::Save() const {
  proto::TaskRecord record = record_;
  *record.mutable_archive() = archive_.Save();
  bandit_.Save(record);
  return record;
}

void TaskState::Index(const proto::Candidate& candidate) {
  sources_.insert(candidate.source_hash());
  if (candidate.verdict() == proto::VERDICT_UNSPECIFIED) unanswered_.insert(candidate.id());
  if (candidate.has_search()) ranking_.emplace(-Fitness(candidate.search()), candidate.id());
  const uint64_t binary = candidate.features().binary_hash();
  if (candidate.verdict() == proto::VERDICT_WRONG && binary != 0) {
    uint64_t& first = wrong_binaries_.emplace(binary, candidate.verdict_event()).first->second;
    first = std::min(first, candidate.verdict_event());
  }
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
      fits = unanswered_.contains(event.result().id()) &&
             event.result().result().verdict() != proto::VERDICT_UNSPECIFIED;
      break;
    case proto::Event::kRemeasurement:
      fits = Find(event.remeasurement().id()) != nullptr &&
             !unanswered_.contains(event.remeasurement().id()) &&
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
  proto::Candidate& candidate = *record_.add_candidates();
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
  const double record = ranking_.empty() ? 0 : -ranking_.begin()->first;
  proto::Candidate& candidate = At(outcome.id());
  unanswered_.erase(candidate.id());
  *candidate.mutable_features() = result.features();
  candidate.set_compile_seconds(SaneSeconds(result.compile_seconds()));
  candidate.set_device_seconds(SaneSeconds(result.device_seconds()));

  const auto twin = wrong_binaries_.find(result.features().binary_hash());
  if (result.verdict() != proto::VERDICT_CORRECT) {
    Fail(candidate, result.verdict(), number);
  } else if (twin != wrong_binaries_.end()) {
    Fail(candidate, proto::VERDICT_WRONG, twin->second);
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
  proto::Candidate& candidate = At(outcome.id());
  const proto::Measurement measurement = MeasurementOf(result, number);
  if (result.verdict() != proto::VERDICT_CORRECT) {
    Fail(candidate, result.verdict(), number);
  } else if (!result.all_families() || Fitness(measurement) == 0) {
    Strike(candidate);
  } else if (candidate.has_search()) {
    candidate.set_all_families(true);
    *candidate.mutable_confirmation() = measurement;
  }
}

void TaskState::AddCounters(uint64_t number, const proto::Outcome& outcome) {
  proto::Candidate& candidate = At(outcome.id());
  candidate.set_counters_event(number);
  record_.set_counters_asked(counters_asked() + 1);
  if (outcome.result().profile().has_counters()) {
    *candidate.mutable_profile() = outcome.result().profile();
  } else {
    record_.set_counters_refusal_event(number);
  }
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
  for (proto::Candidate& other : *record_.mutable_candidates()) {
    if (other.verdict() == proto::VERDICT_CORRECT && other.features().binary_hash() == binary) {
      condemn(other);
    }
  }
}

// Takes away a candidate's fitness, and with it any cell.
void TaskState::Strike(proto::Candidate& candidate) {
  if (!candidate.has_search()) return;
  ranking_.erase({-Fitness(candidate.search()), candidate.id()});
  candidate.clear_search();
  candidate.clear_confirmation();
  candidate.clear_all_families();
  archive_.Remove(candidate.id(), candidates());
}

void TaskState::Reopen() {
  record_.clear_stop_reason();
  record_.clear_finish();
  record_.clear_peers_event();
  record_.clear_counters_refusal_event();
  for (proto::Candidate& candidate : *record_.mutable_candidates()) {
    candidate.clear_confirmation();
    if (!candidate.profile().has_counters()) candidate.clear_counters_event();
  }
}

absl::Status TaskState::Reconfigure(const proto::ArchiveSettings& settings) {
  LR_ASSIGN_OR_RETURN(archive_, Archive::Create(settings));
  for (const proto::Candidate& candidate : candidates()) {
    if (!unanswered_.contains(candidate.id())) archive_.Add(candidate, Find(candidate.parent()));
  }
  return absl::OkStatus();
}

const proto::Candidate* TaskState::Find(int64_t id) const {
  return id >= 1 && id <= candidates().size() ? &candidates()[static_cast<int>(id - 1)] : nullptr;
}

int64_t TaskState::evaluations() const {
  return candidates().size() - static_cast<int64_t>(unanswered_.size());
}

bool TaskState::HasProposed(const proto::Kernel& kernel) const {
  return sources_.contains(SourceHash(kernel));
}

std::vector<const proto::Candidate*> TaskState::Fittest(int count) const {
  std::vector<const proto::Candidate*> fittest;
  std::unordered_set<uint64_t> binaries;
  for (const auto& [order, id] : ranking_) {
    if (static_cast<int>(fittest.size()) >= count) break;
    const uint64_t binary = Find(id)->features().binary_hash();
    if (binary == 0 || binaries.insert(binary).second) fittest.push_back(Find(id));
  }
  return fittest;
}

const proto::Candidate* TaskState::Leader() const {
  for (const auto& [order, id] : ranking_) {
    if (Find(id)->all_families()) return Find(id);
  }
  return nullptr;
}

const proto::Candidate* TaskState::Best() const {
  const proto::Candidate* winner = Find(finish().winner());
  return winner != nullptr ? winner : Leader();
}

}  // namespace landrace
