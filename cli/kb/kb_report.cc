#include "cli/kb/kb_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "cli/shell/words.h"
#include "knowledge/edits.h"
#include "task/bottleneck_names.h"

namespace landrace {
namespace {

using KbJson = nlohmann::ordered_json;

std::string DumpKbJson(const KbJson& json) {
  return json.dump(2, ' ', false, KbJson::error_handler_t::replace) + "\n";
}

KbJson OriginJson(const proto::Origin& origin) {
  KbJson json = {{"run", origin.run()}, {"task", origin.task()}};
  if (origin.candidate() != 0) json["candidate"] = origin.candidate();
  return json;
}

std::string KbId(uint64_t id) { return fmt::format("{:016x}", id); }

std::string ActionWord(const proto::InsightEdit& edit) {
  const std::string name = proto::InsightEdit::Action_Name(edit.action());
  return absl::AsciiStrToLower(name.substr(name.find('_') + 1));
}

// What the edit makes of its insight.
std::string EditedText(const proto::InsightEdit& edit) {
  if (edit.action() == proto::InsightEdit::ACTION_SCOPE) return "only " + ScopeText(edit);
  if (edit.action() == proto::InsightEdit::ACTION_MERGE) return "part of " + KbId(edit.into());
  return edit.action() == proto::InsightEdit::ACTION_RETIRE ? "offered no more" : edit.text();
}

KbJson EditJson(const proto::InsightEdit& edit) {
  return {{"id", KbId(edit.id())},
          {"action", ActionWord(edit)},
          {"insight", KbId(edit.insight())},
          {"was", edit.was()},
          {"now", EditedText(edit)},
          {"reason", edit.reason()},
          {"model", edit.model()},
          {"run", edit.run()},
          {"call", edit.call()},
          {"unix_seconds", edit.unix_seconds()},
          {"reverted", IsReverted(edit)}};
}

std::string EditAuthor(const proto::InsightEdit& edit) {
  return fmt::format("{}, in call {} of run {}", edit.model(), edit.call(), edit.run());
}

std::string IndentedLines(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\n", "\n            "}});
}

KbJson RecordCounts(const Learned& counts, const std::string& prefix = "") {
  return {{prefix + "attempts", counts.attempts},
          {prefix + "searches", counts.searches},
          {prefix + "prompts", counts.prompts},
          {prefix + "edits", counts.edits}};
}

std::string RecordCountsText(const Learned& counts) {
  if (counts.prompts + counts.edits == 0) {
    return fmt::format("{} attempts and {} searches", counts.attempts, counts.searches);
  }
  return fmt::format("{} attempts, {} searches, {} prompts and {} edits", counts.attempts,
                     counts.searches, counts.prompts, counts.edits);
}

KbJson FindingJson(const proto::Finding& finding) {
  const proto::Example& example = finding.example();
  const std::string bottleneck = BottleneckName(finding.bottleneck());
  KbJson json;
  json["technique"] = finding.technique();
  json["when"] = finding.when();
  json["gain"] = finding.gain();
  json["interval"] = {finding.low(), finding.high()};
  json["attempts"] = finding.attempts();
  json["devices"] = std::vector<std::string>(finding.devices().begin(), finding.devices().end());
  json["example"] = example.before() + " -> " + example.after();
  json["example_speedup"] = example.speedup() > 0 ? KbJson(example.speedup()) : KbJson();
  json["example_origin"] = OriginJson(example.origin());
  json["spread"] = finding.spread();
  json["failure_rate"] = finding.failure_rate();
  json["bottleneck"] = bottleneck.empty() ? KbJson() : KbJson(bottleneck);
  json["dtype"] = finding.dtype();
  json["relevance"] = finding.relevance();
  for (const proto::Origin& origin : finding.origins())
    json["origins"].push_back(OriginJson(origin));
  json["id"] = KbId(finding.id());
  json["example_idea"] = example.idea().empty() ? KbJson() : KbJson(example.idea());
  json["edits"] = KbJson::array();
  for (const proto::InsightEdit& edit : finding.edits()) json["edits"].push_back(EditJson(edit));
  return json;
}

std::string FindingText(int number, const proto::Finding& finding, bool pitfall) {
  const proto::Example& example = finding.example();
  const char* untimed = pitfall ? "failed" : "not timed";
  const std::string gain = finding.failure_rate() == 1
                               ? "none"
                               : fmt::format("{:.2f}x ({:.2f}x to {:.2f}x)", finding.gain(),
                                             finding.low(), finding.high());
  std::string text = fmt::format(
      "{}. {}\n   when:    {}\n   gain:    {} in {} attempt{}, {:.0f}% failed, on {}\n"
      "   example: {}\n         -> {}\n            ({} in {}, candidate {} of run {})\n",
      number, (pitfall ? "did not pay: " : "") + finding.technique(), finding.when(), gain,
      finding.attempts(), finding.attempts() == 1 ? "" : "s", 100 * finding.failure_rate(),
      fmt::join(finding.devices(), ", "), IndentedLines(example.before()),
      IndentedLines(example.after()),
      example.speedup() > 0 ? fmt::format("{:.2f}x", example.speedup()) : untimed,
      example.origin().task(), example.origin().candidate(), example.origin().run());
  if (!example.idea().empty()) text += fmt::format("   idea:    {}\n", example.idea());
  for (const proto::InsightEdit& edit : finding.edits()) {
    text += fmt::format("   edited:  {} {}, by {}\n", ActionWord(edit), KbId(edit.id()),
                        EditAuthor(edit));
  }
  return text;
}

}  // namespace

std::string FindingsReport(const proto::QueryReply& reply, bool pitfalls, bool json) {
  KbJson list = KbJson::array();
  std::string text;
  for (const proto::Finding& finding : reply.insights()) {
    list.push_back(FindingJson(finding));
    text +=
        (text.empty() ? "" : "\n") + FindingText(static_cast<int>(list.size()), finding, pitfalls);
  }
  if (json) return DumpKbJson({{"insights", list}});
  return text.empty() ? "nothing relevant is known\n" : Printable(text);
}

std::string KnowledgeStatsReport(const proto::KnowledgeStats& stats, const std::string& source,
                                 bool json) {
  const std::map<std::string, int64_t> devices(stats.devices().begin(), stats.devices().end());
  const std::string embedder = stats.embedder().empty() ? "words" : stats.embedder();
  if (json) {
    return DumpKbJson({{"insights", stats.insights()},
                       {"attempts", stats.attempts()},
                       {"failures", stats.failures()},
                       {"searches", stats.searches()},
                       {"prompts", stats.prompts()},
                       {"edits", stats.edits()},
                       {"devices", devices},
                       {"embedder", embedder},
                       {"knowledge", source}});
  }
  std::string text = fmt::format(
      "{}\n  insights  {}\n  attempts  {}, of which {} failed\n  searches  {}\n  embedder  {}\n",
      source, stats.insights(), stats.attempts(), stats.failures(), stats.searches(), embedder);
  if (stats.prompts() > 0) text += fmt::format("  prompts   {}\n", stats.prompts());
  if (stats.edits() > 0) text += fmt::format("  edits     {}\n", stats.edits());
  for (const auto& [name, attempts] : devices) {
    text += fmt::format("  device    {}: {} attempts\n", name, attempts);
  }
  return Printable(text);
}

std::string KnowledgeExportReport(const Learned& written, const std::string& file, bool json) {
  KbJson object = RecordCounts(written);
  object["file"] = file;
  return json ? DumpKbJson(object)
              : Printable(fmt::format("wrote {} to {}\n", RecordCountsText(written), file));
}

std::string KnowledgeImportReport(const Lessons& read, const Learned& learned,
                                  const std::string& provenance, bool json) {
  const Learned all{std::ssize(read.attempts), std::ssize(read.searches), std::ssize(read.prompts),
                    std::ssize(read.edits)};
  KbJson object = RecordCounts(all);
  object.update(RecordCounts(learned, "new_"));
  if (!provenance.empty()) object["provenance"] = provenance;
  if (json) return DumpKbJson(object);
  const std::string more =
      all.prompts + all.edits == 0
          ? ""
          : fmt::format(", as were {} of {} prompts and {} of {} edits", learned.prompts,
                        all.prompts, learned.edits, all.edits);
  return fmt::format("{}{} of {} attempts and {} of {} searches were new{}\n", provenance,
                     learned.attempts, all.attempts, learned.searches, all.searches, more);
}

std::string KnowledgeRepairReport(const RepairedKnowledge& repaired, bool json) {
  KbJson object = RecordCounts(repaired.saved);
  object["old_records"] = repaired.old_records.string();
  return json ? DumpKbJson(object)
              : Printable(fmt::format("saved {}; the records as they were are in {}\n",
                                      RecordCountsText(repaired.saved),
                                      repaired.old_records.string()));
}

std::string EditsReport(const std::vector<proto::InsightEdit>& edits, bool json) {
  KbJson list = KbJson::array();
  std::string text;
  for (const proto::InsightEdit& edit : edits) {
    list.push_back(EditJson(edit));
    text += fmt::format(
        "{}{}  {} insight {}{}\n  was:    {}\n  now:    {}\n  reason: {}\n  by:     {}\n",
        text.empty() ? "" : "\n", KbId(edit.id()), ActionWord(edit), KbId(edit.insight()),
        IsReverted(edit) ? " (reverted)" : "", edit.was(), EditedText(edit), edit.reason(),
        EditAuthor(edit));
  }
  if (json) return DumpKbJson({{"edits", list}});
  return text.empty() ? "no model has edited an insight\n" : Printable(text);
}

}  // namespace landrace
