#include "knowledge/insights.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "archive/content_hash.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr int kMostOrigins = 6;

// Inserts into a list that is sorted by `key`, unless an entry with that key is there.
template <typename Entry, typename Key>
Entry& EntryLike(const Entry& entry, google::protobuf::RepeatedPtrField<Entry>& list, Key key) {
  int at = 0;
  while (at < list.size() && key(list[at]) < key(entry)) ++at;
  if (at == list.size() || key(list[at]) != key(entry)) {
    *list.Add() = entry;
    std::rotate(list.pointer_begin() + at, list.pointer_end() - 1, list.pointer_end());
  }
  return list[at];
}

void NoteOrigin(proto::Origin origin, proto::Evidence& evidence) {
  origin.clear_candidate();
  EntryLike(origin, *evidence.mutable_origins(),
            [](const proto::Origin& o) { return std::tie(o.run(), o.task()); });
  if (evidence.origins_size() > kMostOrigins) evidence.mutable_origins()->RemoveLast();
}

proto::Example ExampleOf(const Observation& observation, double speedup) {
  const proto::Attempt& attempt = *observation.attempt;
  proto::Example example;
  example.set_before(observation.reversed ? attempt.after() : attempt.before());
  example.set_after(observation.reversed ? attempt.before() : attempt.after());
  example.set_speedup(speedup);
  *example.mutable_origin() = attempt.origin();
  example.set_attempt(attempt.id());
  example.set_idea(attempt.idea());
  return example;
}

void NoteExamples(const Observation& observation, double speedup, proto::Evidence& evidence) {
  const proto::Attempt& attempt = *observation.attempt;
  const auto rank = [](const proto::Example& one) {
    return std::pair(one.speedup(), one.attempt());
  };
  const std::pair own(speedup, attempt.id());
  if (own >= rank(evidence.example()))
    *evidence.mutable_example() = ExampleOf(observation, speedup);
  const bool untimed = speedup == 0 && attempt.verdict() == proto::VERDICT_CORRECT;
  if (!untimed && (!evidence.has_worst() || own < rank(evidence.worst()))) {
    *evidence.mutable_worst() = ExampleOf(observation, speedup);
  }
}

std::string BottleneckText(proto::Bottleneck bottleneck) {
  switch (bottleneck) {
    case proto::BOTTLENECK_BANDWIDTH:
      return "is bound by bandwidth";
    case proto::BOTTLENECK_COMPUTE:
      return "is bound by compute";
    case proto::BOTTLENECK_LATENCY:
      return "is bound by latency";
    case proto::BOTTLENECK_OCCUPANCY:
      return "is bound by occupancy";
    case proto::BOTTLENECK_LAUNCH:
      return "is bound by launch overhead";
    case proto::BOTTLENECK_SPILLS:
      return "spills registers";
    case proto::BOTTLENECK_BANK_CONFLICTS:
      return "has bank conflicts";
    case proto::BOTTLENECK_UNCOALESCED:
      return "has uncoalesced accesses";
    case proto::BOTTLENECK_DIVERGENCE:
      return "suffers from divergence";
    default:
      return "";
  }
}

}  // namespace

std::vector<Observation> ObservationsOf(const proto::Attempt& attempt) {
  std::vector<Observation> observations;
  const uint64_t situation = WorkloadId(SituationOf(attempt.workload()));
  const auto add = [&](const proto::Technique& technique, int bottleneck, bool reversed) {
    if (technique.key().empty()) return;
    const uint64_t insight = ContentHash(fmt::format("{} {} {} {}", situation, bottleneck,
                                                     attempt.device().is_cpu(), technique.key()));
    if (!observations.empty() && observations[0].insight == insight) return;
    observations.push_back({&attempt, reversed, insight, situation});
  };
  add(attempt.technique(), attempt.bottleneck(), false);
  if (attempt.has_speedup()) add(attempt.reverse(), attempt.reverse_bottleneck(), true);
  return observations;
}

void Observe(const Observation& observation, proto::Insight& insight) {
  const proto::Attempt& attempt = *observation.attempt;
  const proto::Technique& technique =
      observation.reversed ? attempt.reverse() : attempt.technique();
  if (insight.evidence().empty()) {
    insight.set_id(observation.insight);
    *insight.mutable_situation() = SituationOf(attempt.workload());
    insight.set_bottleneck(observation.reversed ? attempt.reverse_bottleneck()
                                                : attempt.bottleneck());
  }
  if (technique.words() >= insight.technique().words()) *insight.mutable_technique() = technique;

  proto::Evidence blank;
  *blank.mutable_device() = attempt.device();
  proto::Evidence& evidence =
      EntryLike(blank, *insight.mutable_evidence(), [](const proto::Evidence& entry) {
        return std::pair<const std::string&, int>(entry.device().name(), entry.device().target());
      });
  evidence.set_attempts(evidence.attempts() + 1);
  if (attempt.verdict() != proto::VERDICT_CORRECT) evidence.set_failures(evidence.failures() + 1);
  double speedup = 0;
  if (attempt.has_speedup()) {
    speedup = observation.reversed ? 1 / attempt.speedup() : attempt.speedup();
    const int64_t gain = std::llround(std::log(speedup) / kGainUnit);
    evidence.set_timed(evidence.timed() + 1);
    evidence.set_gain_sum(evidence.gain_sum() + gain);
    evidence.set_gain_squares(evidence.gain_squares() + gain * gain);
  }
  NoteExamples(observation, speedup, evidence);
  NoteOrigin(attempt.origin(), evidence);
}

void Tally::Add(const Tally& other) {
  attempts += other.attempts;
  failures += other.failures;
  timed += other.timed;
  gain_sum += other.gain_sum;
  gain_squares += other.gain_squares;
}

Tally TallyOf(const proto::Insight& insight) {
  Tally tally;
  for (const proto::Evidence& evidence : insight.evidence()) tally.Add(Tally::Of(evidence));
  return tally;
}

double Tally::MeanGain() const { return timed > 0 ? gain_sum / static_cast<double>(timed) : 0; }

double Tally::Spread() const {
  if (timed < 2) return 0;
  return std::sqrt(std::max(gain_squares - gain_sum * MeanGain(), 0.0) /
                   static_cast<double>(timed - 1));
}

// As if one more attempt had missed the mean by 2% and a third of the gain. The factor is near
// Student's, and smaller for very few attempts, where that guess stands in for their spread.
double Tally::Margin() const {
  const auto count = static_cast<double>(std::max<int64_t>(timed, 1));
  const double doubt = 0.02 + std::abs(MeanGain()) / 3;
  const double variance = (Spread() * Spread() * (count - 1) + doubt * doubt) / count;
  const double student = 1.96 + 2.4 / (count + 1);
  return student * std::sqrt(variance / count);
}

double Tally::FailureRate() const {
  return attempts > 0 ? static_cast<double>(failures) / static_cast<double>(attempts) : 0;
}

std::string StateText(proto::Bottleneck bottleneck, bool cpu) {
  const std::string state = BottleneckText(bottleneck);
  return fmt::format("{}{}{}", cpu ? ", on a CPU" : "", state.empty() ? "" : ", when the kernel ",
                     state);
}

std::string WhenText(const proto::Insight& insight) {
  const bool cpu = !insight.evidence().empty() && insight.evidence(0).device().is_cpu();
  return SituationText(insight.situation()) + StateText(insight.bottleneck(), cpu);
}

}  // namespace landrace
