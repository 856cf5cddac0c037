#include "knowledge/tip_shelf.h"

#include <fmt/format.h>

#include <numbers>

#include "knowledge/findings.h"
#include "knowledge/ranking.h"
#include "knowledge/techniques.h"
#include "prompts/texts.h"

namespace landrace {
namespace {

// Written changes that together double the speed replace a poor kernel, as any good one would. The
// one technique that they are filed under did not earn that.
bool IsRewrite(const proto::Technique& technique, const Tally& tally) {
  return IsIdea(technique) && PureKey(technique) != technique.key() &&
         tally.MeanGain() > std::numbers::ln2;
}

}  // namespace

std::string InsightAdvice(uint64_t id) { return fmt::format("insight:{:016x}", id); }

void TipShelf::Offer(EditedInsight edited, double relevance) {
  const Tally tally = TallyOf(edited.insight);
  if (IsRewrite(edited.insight.technique(), tally)) return;
  const bool pitfall = Usefulness(tally, true) > Usefulness(tally, false);
  const double score = QueryScore(relevance, 1, Usefulness(tally, pitfall));
  if (score == 0) return;
  Offered& held =
      best_[{edited.insight.technique().subject(), edited.insight.bottleneck(), pitfall}];
  if (score > held.score) held = {std::move(edited), score};
}

std::vector<Tip> TipShelf::Tips() const {
  constexpr size_t kLongestTip = 700;
  std::vector<Tip> tips;
  for (const auto& [key, offered] : best_) {
    const auto& [subject, bottleneck, pitfall] = key;
    const proto::Insight& insight = offered.edited.insight;
    const proto::Evidence& evidence = insight.evidence(0);
    std::string text =
        fmt::format("{}: {}. Measured {}, for {}.", pitfall ? "Did not pay" : "Paid",
                    offered.edited.words, GainText(TallyOf(insight)), offered.edited.When());
    const std::string& idea = (pitfall ? evidence.worst() : evidence.example()).idea();
    if (!idea.empty() && !offered.edited.words.starts_with(idea)) text += " For example: " + idea;
    tips.push_back({InsightAdvice(insight.id()), OneLine(text, kLongestTip), pitfall, bottleneck,
                    subject, offered.score});
  }
  return tips;
}

}  // namespace landrace
