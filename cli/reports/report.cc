#include "cli/reports/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "archive/fitness.h"
#include "cli/reports/call_report.h"
#include "cli/reports/json.h"
#include "cli/reports/summary.h"
#include "cli/shell/words.h"
#include "task/bottleneck_names.h"

namespace landrace {
namespace {

using Row = std::vector<std::string>;

std::string Field(std::string_view label, const std::string& text) {
  return fmt::format("  {:<9} {}\n", label, text);
}

std::string WhyStopped(const Store& store, const TaskState& state) {
  if (!state.finished()) {
    return "not finished; unless it is still running, `landrace resume` on its folder continues";
  }
  if (state.finish().winner() == 0) return "failed: " + state.finish().failure();
  if (PyTorchDisagrees(store, state)) return "failed: PyTorch disagrees with the winner";
  switch (state.stop_reason()) {
    case proto::STOP_REASON_BUDGET:
      return "the time budget is spent";
    case proto::STOP_REASON_EVALS:
      return "the number of evaluations is reached";
    case proto::STOP_REASON_SPACE_USED_UP:
      return store.state().settings().llm().models().empty()
                 ? "no untried schedule or legal value of the params was found"
                 : "no more calls to a model are allowed or worth making, and no other emitter "
                   "has anything left";
    default:
      return "the best kernel reached 98% of the device's measured limit";
  }
}

std::string PeersField(const TaskSummary& summary) {
  if (!summary.peers || summary.peers->verdict() != proto::VERDICT_CORRECT) return "";
  std::string text = "agrees with the exported module";
  for (const proto::Peer& peer : summary.peers->peers()) {
    text += fmt::format("; {} {}", peer.name(), TimeText(peer.timing().ms()));
  }
  return Field("PyTorch", text);
}

std::string BestFields(const TaskSummary& summary, const BestKernel& best) {
  const proto::Timing& timing = best.speedup.measurement.timing();
  std::string text = Field(
      "kernel",
      best.file ? best.file->string()
                : "not on file here; `landrace export` gives it, and `landrace resume` writes it");
  text += Field("schedule", best.proposal.schedule());
  text += Field("time", TimingText(timing) + (best.confirmed ? "" : ", not yet measured again"));
  text += Field("speed-up", SpeedupText(best.speedup)) + PeersField(summary);
  if (summary.limit_ms > 0) {
    text += Field("limit",
                  fmt::format("{:.0f}% of the device's measured limit ({})",
                              100 * summary.limit_ms / timing.ms(), TimeText(summary.limit_ms)));
  } else if (summary.task.warm_cache) {
    text += Field("limit", "none measured for a task that stays in the cache");
  }
  text += Field("rates", RatesText(best.profile));
  text += Field("resources", ResourcesText(best.candidate->features(), best.profile));
  text += Field("bound by", BottleneckText(best.profile));
  if (best.profile.has_counters()) text += Field("counters", CountersText(best.profile.counters()));
  if (!best.result.sanitizer().empty()) text += Field("sanitizer", best.result.sanitizer());
  for (const std::string& note : best.notes) text += Field("note", note);
  return text;
}

std::string SearchField(const TaskState& state, const TaskSummary& summary) {
  std::string verdicts;
  for (const auto& [verdict, count] : summary.verdicts) {
    verdicts += fmt::format("{} {}, ", count, VerdictWord(verdict));
  }
  return Field("search",
               fmt::format("{} evaluations in {:.1f} s: {}{} cells filled", state.evaluations(),
                           state.search_seconds(), verdicts, state.archive().Elites().size()));
}

std::string EliteTable(const TaskState& state) {
  const Descriptors& descriptors = state.archive().descriptors();
  std::vector<Row> rows = {{"elite", "time", "speed-up", "bound by"}};
  for (const Axis& axis : descriptors.axes()) rows[0].emplace_back(axis.name);
  for (const proto::Elite& elite : state.archive().Elites()) {
    Row row = {std::to_string(elite.id()), TimeText(state.Find(elite.id())->search().timing().ms()),
               fmt::format("{:.2f}x", elite.fitness()),
               BottleneckName(state.Find(elite.id())->profile().bottleneck())};
    for (int axis = 0; axis < descriptors.rank(); ++axis) {
      row.emplace_back(descriptors.axes()[axis].levels.at(descriptors.Level(elite.cell(), axis)));
    }
    rows.push_back(row);
  }
  return rows.size() > 1 ? TableText(rows) : "";
}

absl::StatusOr<std::string> CandidateLines(const Store& store, const TaskState& state) {
  std::vector<Row> rows = {{"id", "parent", "emitter", "verdict", "time", "schedule"}};
  for (const proto::Candidate& candidate : state.candidates()) {
    if (candidate.verdict() == proto::VERDICT_UNSPECIFIED) continue;
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(candidate));
    LR_ASSIGN_OR_RETURN(const proto::Result result, store.ResultAt(candidate.verdict_event()));
    const std::string reason = result.reason().substr(0, result.reason().find('\n'));
    rows.push_back({std::to_string(candidate.id()),
                    candidate.parent() == 0 ? "-" : std::to_string(candidate.parent()),
                    ArmName(candidate.emitter(), candidate.arm()), VerdictWord(candidate.verdict()),
                    candidate.has_search() ? TimeText(candidate.search().timing().ms()) : "-",
                    proposal.schedule() + (reason.empty() ? "" : " [" + reason + "]")});
  }
  return TableText(rows);
}

// `said` holds what is worth saying only once in a run.
absl::StatusOr<std::string> TaskText(const Store& store, const TaskState& state,
                                     std::set<std::string>& said) {
  LR_ASSIGN_OR_RETURN(const TaskSummary summary, Summarize(store, state));
  const proto::Device& device = state.binding().device();
  std::string text = summary.task.name;
  if (state.bound()) text += fmt::format(" on {} ({})", device.name(), TargetWord(device.target()));
  text += "\n";
  if (!summary.disagreement.empty()) text += Field("WRONG", summary.disagreement);
  if (summary.best) text += BestFields(summary, *summary.best);
  const std::string tolerance = ToleranceText(summary.task.tolerance);
  if (!tolerance.empty()) text += Field("note", tolerance);
  for (const std::string& note : summary.notes) text += Field("note", note);
  if (!summary.why_no_counters.empty() && said.insert(summary.why_no_counters).second) {
    text += Field("note", summary.why_no_counters);
  }
  return text + SearchField(state, summary) + Field("stopped", WhyStopped(store, state));
}

}  // namespace

absl::Status PrintReport(const Store& store, const ReportFlags& flags, bool elites) {
  if (flags.json) {
    LR_ASSIGN_OR_RETURN(const std::string json, RunJson(store, flags.candidates));
    Print(json);
    return absl::OkStatus();
  }
  std::string text;
  std::set<std::string> said;
  for (const TaskState& state : store.state().tasks()) {
    LR_ASSIGN_OR_RETURN(const std::string head, TaskText(store, state, said));
    text += (text.empty() ? "" : "\n") + head;
    if (elites) text += EliteTable(state);
    if (!flags.candidates) continue;
    LR_ASSIGN_OR_RETURN(const std::string table, CandidateLines(store, state));
    text += table;
  }
  LR_ASSIGN_OR_RETURN(const LlmSummary llm, SummarizeLlm(store));
  if (!llm.lines.empty()) text += "\n" + llm.lines + "\n";
  Print(Printable(text));
  return absl::OkStatus();
}

}  // namespace landrace
