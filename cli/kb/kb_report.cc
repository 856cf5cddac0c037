#include "cli/kb/kb_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/words.h"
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
  json["id"] = fmt::format("{:016x}", finding.id());
  return json;
}

std::string FindingText(int number, const proto::Finding& finding) {
  const proto::Example& example = finding.example();
  const std::string gain = finding.failure_rate() == 1
                               ? "none"
                               : fmt::format("{:.2f}x ({:.2f}x to {:.2f}x)", finding.gain(),
                                             finding.low(), finding.high());
  return fmt::format(
      "{}. {}\n   when:    {}\n   gain:    {} in {} attempt{}, {:.0f}% failed, on {}\n"
      "   example: {}\n         -> {}\n            ({} in {}, candidate {} of run {})\n",
      number, finding.technique(), finding.when(), gain, finding.attempts(),
      finding.attempts() == 1 ? "" : "s", 100 * finding.failure_rate(),
      fmt::join(finding.devices(), ", "), example.before(), example.after(),
      example.speedup() > 0 ? fmt::format("{:.2f}x", example.speedup()) : "not timed",
      example.origin().task(), example.origin().candidate(), example.origin().run());
}

}  // namespace

std::string FindingsReport(const proto::QueryReply& reply, bool json) {
  KbJson list = KbJson::array();
  std::string text;
  for (const proto::Finding& finding : reply.insights()) {
    list.push_back(FindingJson(finding));
    text += (text.empty() ? "" : "\n") + FindingText(static_cast<int>(list.size()), finding);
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
                       {"devices", devices},
                       {"embedder", embedder},
                       {"knowledge", source}});
  }
  std::string text = fmt::format(
      "{}\n  insights  {}\n  attempts  {}, of which {} failed\n  searches  {}\n  embedder  {}\n",
      source, stats.insights(), stats.attempts(), stats.failures(), stats.searches(), embedder);
  for (const auto& [name, attempts] : devices) {
    text += fmt::format("  device    {}: {} attempts\n", name, attempts);
  }
  return Printable(text);
}

std::string KnowledgeExportReport(const Learned& written, const std::string& file, bool json) {
  if (json) {
    return DumpKbJson(
        {{"attempts", written.attempts}, {"searches", written.searches}, {"file", file}});
  }
  return Printable(fmt::format("wrote {} attempts and {} searches to {}\n", written.attempts,
                               written.searches, file));
}

std::string KnowledgeImportReport(const Lessons& read, const Learned& learned, bool json) {
  if (json) {
    return DumpKbJson({{"attempts", read.attempts.size()},
                       {"searches", read.searches.size()},
                       {"new_attempts", learned.attempts},
                       {"new_searches", learned.searches}});
  }
  return fmt::format("{} of {} attempts and {} of {} searches were new\n", learned.attempts,
                     read.attempts.size(), learned.searches, read.searches.size());
}

}  // namespace landrace
