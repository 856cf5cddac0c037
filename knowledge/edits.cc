#include "knowledge/edits.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "knowledge/insights.h"
#include "knowledge/techniques.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

// As in "1.5x", "30 %" and "3 times", but not "4x4", "4 x 4", "float4 x" or "32 xors".
bool StatesAGain(const std::string& given) {
  const std::string text = absl::AsciiStrToLower(given);
  const auto is_digit = [&](size_t at) {
    return at < text.size() && absl::ascii_isdigit(text[at]);
  };
  for (size_t at = 0; at < text.size(); ++at) {
    if (!is_digit(at)) continue;
    const size_t before = text.find_last_not_of("0123456789", at);
    if (before != std::string::npos && absl::ascii_isalpha(text[before])) continue;
    const size_t unit = std::min(text.find_first_not_of(' ', at + 1), text.size());
    for (const std::string_view sign : {"%", "percent", "times", "x", "\xc3\x97"}) {
      if (text.compare(unit, sign.size(), sign) != 0) continue;
      if (sign == "x" && absl::ascii_isalpha(text[unit + 1])) continue;
      if (sign == "%" || !is_digit(text.find_first_not_of(' ', unit + sign.size()))) return true;
    }
  }
  return false;
}

bool IsOneShortLine(const std::string& text, size_t most) {
  return text.size() <= most && std::none_of(text.begin(), text.end(), absl::ascii_iscntrl);
}

std::string InsightKey(const proto::WorkloadFacts& situation, uint64_t id) {
  return RecordKey(Shelf::kInsights, {WorkloadId(situation), id});
}

}  // namespace

const char* FaultOfEdit(const proto::InsightEdit& edit) {
  using Edit = proto::InsightEdit;
  constexpr size_t kLongestText = 240;
  constexpr size_t kLeastWording = 12;
  constexpr size_t kLongestReason = 600;
  const bool bounded = edit.least_row_length() != 0 || edit.most_row_length() != 0;
  if (edit.action() == Edit::ACTION_UNSPECIFIED || !Edit::Action_IsValid(edit.action())) {
    return "its action is not reword, scope, merge or retire";
  }
  if (edit.insight() == 0) return "it names no insight";
  if (edit.reason().empty()) return "it gives no reason";
  if (!IsOneShortLine(edit.reason(), kLongestReason)) return "its reason is not one short line";
  if (!IsOneShortLine(edit.text(), kLongestText)) return "its text is not one short line";
  if (StatesAGain(edit.text())) return "its text states a gain, which only measurements may";
  if (edit.action() == Edit::ACTION_REWORD && edit.text().size() < kLeastWording) {
    return "its wording is missing, or too short";
  }
  if (edit.action() == Edit::ACTION_SCOPE && edit.text().empty() && !bounded) {
    return "its scope has neither a condition nor a bound";
  }
  if (edit.action() != Edit::ACTION_SCOPE && bounded) return "only a scope has bounds";
  if (edit.least_row_length() < 0 || edit.most_row_length() < 0 ||
      (edit.most_row_length() != 0 && edit.most_row_length() < edit.least_row_length())) {
    return "its bounds hold no row length";
  }
  if ((edit.action() == Edit::ACTION_MERGE) != (edit.into() != 0) ||
      edit.into() == edit.insight()) {
    return "a merge, and only a merge, names another insight to go into";
  }
  return nullptr;
}

proto::InsightEdit Toggled(proto::InsightEdit edit) {
  edit.set_revision(edit.revision() + 1);
  return edit;
}

std::string ScopeText(const proto::InsightEdit& scope) {
  std::vector<std::string> parts;
  const std::string& text = scope.text();
  if (!text.empty()) parts.push_back(text.substr(text.starts_with("only ") ? 5 : 0));
  if (scope.least_row_length() != 0) {
    parts.push_back(fmt::format("from a length of {}", scope.least_row_length()));
  }
  if (scope.most_row_length() != 0) {
    parts.push_back(fmt::format("up to a length of {}", scope.most_row_length()));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

absl::StatusOr<std::vector<proto::InsightEdit>> ReadEdits(const Records& records) {
  std::vector<proto::InsightEdit> edits;
  LR_RETURN_IF_ERROR(
      records.ScanAs<proto::InsightEdit>(RecordKey(Shelf::kEdits), [&](proto::InsightEdit& edit) {
        edits.push_back(std::move(edit));
        return absl::OkStatus();
      }));
  std::stable_sort(edits.begin(), edits.end(), [](const auto& a, const auto& b) {
    return std::pair(a.unix_seconds(), a.call()) < std::pair(b.unix_seconds(), b.call());
  });
  return edits;
}

std::string EditedInsight::When() const {
  return WhenText(insight) + (condition.empty() ? "" : "; only " + condition);
}

absl::StatusOr<Overlay> Overlay::Read(const Records& records) {
  LR_ASSIGN_OR_RETURN(const std::vector<proto::InsightEdit> edits, ReadEdits(records));
  Overlay overlay;
  for (const proto::InsightEdit& edit : edits) {
    if (!IsReverted(edit)) overlay.Add(edit);
  }
  return overlay;
}

void Overlay::Add(const proto::InsightEdit& edit) {
  Changes& changes = changes_[edit.insight()];
  if (edit.action() == proto::InsightEdit::ACTION_REWORD) changes.wording = edit;
  if (edit.action() == proto::InsightEdit::ACTION_SCOPE) changes.scope = edit;
  if (edit.action() == proto::InsightEdit::ACTION_RETIRE) changes.retired = true;
  if (edit.action() != proto::InsightEdit::ACTION_MERGE || changes.into != 0) return;
  // Two teams may have merged the same pair in opposite ways. The earlier holds.
  for (uint64_t next = edit.into(); next != 0; next = changes_[next].into) {
    if (next == edit.insight()) return;
  }
  changes.into = edit.into();
  changes_[edit.into()].merges.push_back(edit);
}

bool Overlay::Admits(uint64_t insight, int64_t row_length) const {
  const auto changes = changes_.find(insight);
  if (row_length == 0 || changes == changes_.end()) return true;
  const std::optional<proto::InsightEdit>& scope = changes->second.scope;
  return !scope || (row_length >= scope->least_row_length() &&
                    (scope->most_row_length() == 0 || row_length <= scope->most_row_length()));
}

absl::Status Overlay::AddMerged(const Records& records, uint64_t into,
                                EditedInsight& edited) const {
  for (const proto::InsightEdit& merge : changes_.at(into).merges) {
    proto::Insight merged;
    LR_ASSIGN_OR_RETURN(
        const bool known,
        records.Get(InsightKey(edited.insight.situation(), merge.insight()), merged));
    if (!known) continue;
    edited.insight.mutable_evidence()->MergeFrom(merged.evidence());
    edited.edits.push_back(merge);
    LR_RETURN_IF_ERROR(AddMerged(records, merge.insight(), edited));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<EditedInsight>> Overlay::Apply(const Records& records,
                                                            proto::Insight insight) const {
  const auto found = changes_.find(insight.id());
  std::string words = WordsOf(insight.technique(), insight.situation());
  EditedInsight edited{std::move(insight), std::move(words)};
  if (found == changes_.end()) return edited;
  const Changes& changes = found->second;
  proto::Insight target;
  LR_ASSIGN_OR_RETURN(const bool merged,
                      records.Get(InsightKey(edited.insight.situation(), changes.into), target));
  if (changes.retired || merged) return std::nullopt;
  if (changes.wording) edited.words = edited.edits.emplace_back(*changes.wording).text();
  if (changes.scope) edited.condition = ScopeText(edited.edits.emplace_back(*changes.scope));
  LR_RETURN_IF_ERROR(AddMerged(records, found->first, edited));
  return edited;
}

}  // namespace landrace
