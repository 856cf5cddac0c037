#include "knowledge/reflection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "archive/content_hash.h"
#include "knowledge/findings.h"
#include "knowledge/techniques.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr int kMostEditsOfACall = 6;

std::string AttemptForReflection(const proto::Attempt& attempt) {
  constexpr size_t kLongest = 200;
  const std::string fate = attempt.has_speedup() ? fmt::format("{:.2f}x", attempt.speedup())
                           : attempt.verdict() == proto::VERDICT_CORRECT ? "not timed"
                                                                         : "failed";
  const std::string change = attempt.idea().empty() ? OneLine(attempt.before(), kLongest) + " -> " +
                                                          OneLine(attempt.after(), kLongest)
                                                    : OneLine(attempt.idea(), kLongest);
  return fmt::format("- attempt here, {}: {}\n", fate, change);
}

std::string InsightForReflection(int number, const ReviewedInsight& one) {
  std::string text = fmt::format(
      "Insight {}: {}\n- measured in: {}\n- predicted from other searches: {}\n- in this search: "
      "{}\n",
      number, OneLine(one.edited.words, 300), OneLine(one.edited.When(), 600),
      one.predicted.attempts > 0 ? GainText(one.predicted) : "nothing, as it is new",
      GainText(one.measured));
  for (const proto::Attempt& attempt : one.attempts) text += AttemptForReflection(attempt);
  return text + "\n";
}

// The last object in the text that has a list of edits, whatever is around it.
nlohmann::json EditsInAnswer(const std::string& answer) {
  constexpr int kMostTries = 400;
  int tries = 0;
  const size_t key = answer.rfind("\"edits\"");
  for (size_t open = key == std::string::npos ? key : answer.rfind('{', key);
       open != std::string::npos;
       open = open == 0 ? std::string::npos : answer.rfind('{', open - 1)) {
    for (size_t close = answer.find('}', key); close != std::string::npos;
         close = answer.find('}', close + 1)) {
      if (++tries > kMostTries) return nullptr;
      nlohmann::json json =
          nlohmann::json::parse(answer.substr(open, close + 1 - open), nullptr, false);
      if (json.is_object() && json["edits"].is_array()) return std::move(json["edits"]);
    }
  }
  return nullptr;
}

// Turns one of the answer's edits into a record, or says why not.
class EditReader {
 public:
  explicit EditReader(const proto::ReflectionOrder& order) : order_(order) {}

  std::string Read(const nlohmann::json& json, proto::InsightEdit& edit) {
    if (!json.is_object()) return "it is not an object";
    const proto::Insight* insight = nullptr;
    const proto::Insight* into = nullptr;
    for (const auto& item : json.items()) {
      const std::string& name = item.key();
      const nlohmann::json& value = item.value();
      if (value.is_null()) continue;
      if (name == "insight" || name == "into") {
        const proto::Insight*& named = name == "into" ? into : insight;
        named = Shown(value);
        if (named == nullptr) return fmt::format("its `{}` is none of those shown", name);
      } else if (!ReadField(name, value, edit)) {
        return fmt::format("`{}` cannot be set to that", OneLine(name, 40));
      }
    }
    if (insight == nullptr) return "it names no insight";
    edit.set_insight(insight->id());
    edit.set_into(into != nullptr ? into->id() : 0);
    edit.set_was(insight->technique().words());
    const char* fault = FaultOfEdit(edit);
    if (fault == nullptr) fault = FaultAgainstEvidence(edit, *insight, into);
    if (fault == nullptr) fault = FaultAgainstEarlier(edit);
    return fault == nullptr ? "" : fault;
  }

 private:
  using Edit = proto::InsightEdit;

  const proto::Insight* Shown(const nlohmann::json& number) const {
    if (!number.is_number_unsigned() || number < 1 || number > order_.shown_size()) return nullptr;
    return &order_.shown(number.get<int>() - 1);
  }

  static bool ReadField(const std::string& name, const nlohmann::json& value, Edit& edit) {
    constexpr uint64_t kLargestBound = uint64_t{1} << 56;
    if (value.is_number_unsigned() && value.get<uint64_t>() < kLargestBound) {
      if (name == "least_length") edit.set_least_row_length(value);
      if (name == "most_length") edit.set_most_row_length(value);
      return name == "least_length" || name == "most_length";
    }
    if (!value.is_string()) return false;
    std::string text = value;
    absl::StripAsciiWhitespace(&text);
    Edit::Action action = Edit::ACTION_UNSPECIFIED;
    if (name == "text") edit.set_text(text);
    if (name == "reason") edit.set_reason(OneLine(text, 400));
    if (name == "action" && Edit::Action_Parse("ACTION_" + absl::AsciiStrToUpper(text), &action)) {
      edit.set_action(action);
    }
    return name == "text" || name == "reason" || name == "action";
  }

  static const char* FaultAgainstEvidence(const Edit& edit, const proto::Insight& insight,
                                          const proto::Insight* into) {
    constexpr int kSureAttempts = 5;
    const Tally tally = TallyOf(insight);
    if (edit.action() == Edit::ACTION_RETIRE && tally.timed >= kSureAttempts &&
        std::abs(tally.MeanGain()) > tally.Margin()) {
      return "the insight's effect is well measured, so it can be scoped but not retired";
    }
    if (edit.action() == Edit::ACTION_REWORD && edit.text() == edit.was()) {
      return "it changes nothing";
    }
    const int64_t length = insight.situation().row_length();
    if (edit.least_row_length() >= 2 * length ||
        (edit.most_row_length() != 0 && edit.most_row_length() < length / 2)) {
      return "its bounds leave out all the sizes that the insight was measured on";
    }
    if (into == nullptr) return nullptr;
    if (WorkloadId(insight.situation()) != WorkloadId(into->situation())) {
      return "the two were measured on different workloads";
    }
    const proto::Technique& a = insight.technique();
    const proto::Technique& b = into->technique();
    const bool alike = IsIdea(a) && IsIdea(b) && a.subject() != b.subject();
    if (!alike && PureKey(a) != PureKey(b)) return "the two are different changes";
    const Tally other = TallyOf(*into);
    const bool apart =
        tally.timed > 0 && other.timed > 0 &&
        std::abs(tally.MeanGain() - other.MeanGain()) > tally.Margin() + other.Margin();
    return apart ? "their measured effects disagree, which a merge would hide" : nullptr;
  }

  const char* FaultAgainstEarlier(const Edit& edit) {
    const bool removes =
        edit.action() == Edit::ACTION_MERGE || edit.action() == Edit::ACTION_RETIRE;
    if (made_.size() == kMostEditsOfACall) return "the answer has too many edits";
    if (gone_.contains(edit.insight()) || gone_.contains(edit.into()) ||
        (removes && targets_.contains(edit.insight())) ||
        !made_.emplace(edit.insight(), edit.action()).second) {
      return "it conflicts with an earlier edit";
    }
    if (removes) gone_.insert(edit.insight());
    targets_.insert(edit.into());
    return nullptr;
  }

  const proto::ReflectionOrder& order_;
  std::set<std::pair<uint64_t, int>> made_;
  std::set<uint64_t> gone_, targets_;
};

}  // namespace

std::optional<ReflectionQuestion> AskForReflection(const KnowledgeReview& review,
                                                   const PromptTexts& texts, int tokens) {
  ReflectionQuestion question;
  question.prompt.system = texts.Fill("reflection", {{"most", std::to_string(kMostEditsOfACall)}});
  const auto varying = [&](const std::string& insights) {
    return texts.Fill("reflection_review",
                      {{"workload", SituationText(SituationOf(review.workload))},
                       {"length", std::to_string(review.workload.row_length())},
                       {"device", OneLine(review.device, 100)},
                       {"insights", insights}});
  };
  std::string insights;
  for (const ReviewedInsight& one : review.insights) {
    const std::string more = insights + InsightForReflection(question.order.shown_size() + 1, one);
    if (EstimateTokens(question.prompt.system) + EstimateTokens(varying(more)) >= tokens) break;
    insights = more;
    proto::Insight& shown = *question.order.add_shown() = one.edited.insight;
    shown.mutable_technique()->set_words(one.edited.words);
  }
  if (insights.empty()) return std::nullopt;
  question.prompt.varying = varying(insights);
  return question;
}

proto::ReflectionEntry ReadReflection(const std::string& answer,
                                      const proto::ReflectionOrder& order,
                                      const proto::InsightEdit& author) {
  constexpr int kMostRead = 24;
  proto::ReflectionEntry entry;
  entry.set_call(author.call());
  entry.set_event(order.event());
  const nlohmann::json edits = EditsInAnswer(answer);
  if (edits.is_null()) entry.add_refusals("the answer has no JSON object with a list of `edits`");
  EditReader reader(order);
  for (int k = 0; k < std::min(static_cast<int>(edits.size()), kMostRead); ++k) {
    proto::InsightEdit edit = author;
    if (const std::string fault = reader.Read(edits[k], edit); !fault.empty()) {
      entry.add_refusals(fmt::format("edit {}: {}", k + 1, fault));
      continue;
    }
    edit.set_id(ContentHash(edit.SerializeAsString()));
    *entry.add_edits() = std::move(edit);
  }
  return entry;
}

}  // namespace landrace
