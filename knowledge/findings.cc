#include "knowledge/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"

namespace landrace {
namespace {

// The first release stored only the best example, so the worst is found from the attempts.
absl::StatusOr<proto::Example> WorstExample(const Records& records, uint64_t id,
                                            const proto::Evidence& evidence) {
  if (evidence.has_worst()) return evidence.worst();
  proto::Insight again;
  LR_RETURN_IF_ERROR(records.Scan(
      RecordKey(Shelf::kMembers, {id}), [&](std::string_view key, std::string_view /*value*/) {
        proto::Attempt member;
        LR_RETURN_IF_ERROR(
            records.Get(RecordKey(Shelf::kAttempts, {LastIdOf(key)}), member).status());
        if (member.device().name() != evidence.device().name()) return absl::OkStatus();
        for (const Observation& observation : ObservationsOf(member)) {
          if (observation.insight == id) Observe(observation, again);
        }
        return absl::OkStatus();
      }));
  const bool found = !again.evidence().empty() && again.evidence(0).has_worst();
  return found ? again.evidence(0).worst() : evidence.example();
}

}  // namespace

bool AnswersTo(const proto::DeviceModel& device, const std::string& part) {
  const std::string wanted = absl::AsciiStrToLower(part);
  return wanted == (device.is_cpu() ? "cpu" : "gpu") ||
         absl::AsciiStrToLower(device.name()).find(wanted) != std::string::npos;
}

absl::StatusOr<proto::Finding> FindingOf(const Records& records, const EditedInsight& edited,
                                         const std::string& device, bool pitfall) {
  const proto::Insight& insight = edited.insight;
  proto::Finding finding;
  Tally tally;
  const proto::Evidence* most = nullptr;
  for (const proto::Evidence& evidence : insight.evidence()) {
    const std::string& name = evidence.device().name();
    if (!AnswersTo(evidence.device(), device)) continue;
    if (most == nullptr || evidence.attempts() > most->attempts()) most = &evidence;
    tally.Add(Tally::Of(evidence));
    if (std::count(finding.devices().begin(), finding.devices().end(), name) == 0) {
      finding.add_devices(name);
    }
    finding.mutable_origins()->MergeFrom(evidence.origins());
  }
  if (most != nullptr) {
    LR_ASSIGN_OR_RETURN(*finding.mutable_example(),
                        pitfall ? WorstExample(records, insight.id(), *most) : most->example());
  }
  finding.set_id(insight.id());
  finding.set_technique(edited.words);
  finding.set_when(edited.When());
  finding.set_gain(std::exp(tally.MeanGain()));
  finding.set_low(std::exp(tally.MeanGain() - tally.Margin()));
  finding.set_high(std::exp(tally.MeanGain() + tally.Margin()));
  finding.set_spread(std::exp(tally.Spread()));
  finding.set_attempts(tally.attempts);
  finding.set_failure_rate(tally.FailureRate());
  finding.set_bottleneck(insight.bottleneck());
  finding.set_dtype(insight.situation().dtype());
  finding.mutable_edits()->Add(edited.edits.begin(), edited.edits.end());
  return finding;
}

std::string GainText(const Tally& tally) {
  const std::string attempts = fmt::format(
      "{} attempt{}{}", tally.attempts, tally.attempts == 1 ? "" : "s",
      tally.failures == 0 ? "" : fmt::format(", {:.0f}% failed", 100 * tally.FailureRate()));
  if (tally.timed == 0) return "no time in " + attempts;
  return fmt::format("{:.2f}x ({:.2f}x to {:.2f}x) in {}", std::exp(tally.MeanGain()),
                     std::exp(tally.MeanGain() - tally.Margin()),
                     std::exp(tally.MeanGain() + tally.Margin()), attempts);
}

}  // namespace landrace
