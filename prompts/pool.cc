#include "prompts/pool.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "archive/store.h"

namespace landrace {
namespace {

// The first of the prompts in use with the highest `worth`.
template <typename Worth>
const proto::EvolvedPrompt* PromptWithMost(const std::vector<proto::EvolvedPrompt>& prompts,
                                           const Worth& worth) {
  const proto::EvolvedPrompt* best = nullptr;
  double most = 0;
  for (const proto::EvolvedPrompt& prompt : prompts) {
    if (prompt.retired()) continue;
    const double value = worth(prompt);
    if (best != nullptr && value <= most) continue;
    best = &prompt;
    most = value;
  }
  return best;
}

}  // namespace

absl::Status PromptPool::CatchUp(const Store& store) {
  for (const auto& events = store.state().Journal(kPromptJournal); seen_ < events.size(); ++seen_) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, store.EntryAt(events[seen_]));
    proto::PromptEntry entry;
    if (!entry.ParseFromString(bytes)) return absl::DataLossError("a stored prompt is damaged");
    Apply(entry);
  }
  return absl::OkStatus();
}

void PromptPool::Apply(const proto::PromptEntry& entry) {
  if (entry.has_added()) Add(entry.added());
  if (entry.has_child() && calls_.insert(entry.child().call()).second) Score(entry.child());
  if (!entry.has_round() || !calls_.insert(entry.round().call()).second) return;
  const int64_t before = rounds_.empty() ? 0 : rounds_.back().children();
  proto::PromptEntry::Round& round = rounds_.emplace_back(entry.round());
  round.set_children(std::max(round.children(), before));
  if (!round.has_prompt()) return;
  Add(round.prompt());
  round.mutable_prompt()->set_id(prompts_.back().id());
  round.mutable_prompt()->clear_sections();
}

void PromptPool::Add(proto::EvolvedPrompt prompt) {
  // Other runs' evidence is worth a few children at most.
  constexpr double kMostPriorChildren = 6;
  if (prompt.origin() == proto::EvolvedPrompt::ORIGIN_TEXTS) {
    for (proto::EvolvedPrompt& earlier : prompts_) earlier.set_retired(true);
  }
  const auto in_use = std::count_if(prompts_.begin(), prompts_.end(),
                                    [](const auto& each) { return !each.retired(); });
  if (in_use >= kCapacity) {
    const auto* worst = PromptWithMost(prompts_, [&](const auto& each) { return -Expected(each); });
    prompts_[worst->id() - 1].set_retired(true);
  }
  const auto children = static_cast<double>(prompt.prior().children());
  const double weight = std::clamp(children / 2, 0.0, kMostPriorChildren);
  const double mean = children > 0 ? prompt.prior().gain() / children : 0;
  evidence_.push_back({weight, std::isfinite(mean) ? weight * mean : 0});
  prompt.set_id(std::ssize(prompts_) + 1);
  prompt.clear_score();
  prompt.clear_retired();
  prompts_.push_back(std::move(prompt));
}

void PromptPool::Score(const proto::PromptEntry::Child& child) {
  constexpr double kFading = 0.97;
  constexpr size_t kRecentChildren = 24;
  if (Find(child.prompt()) == nullptr) return;
  proto::PromptScore& score = *prompts_[child.prompt() - 1].mutable_score();
  score.set_children(score.children() + 1);
  score.set_failures(score.failures() + (child.failed() ? 1 : 0));
  score.set_gain(score.gain() + child.gain());
  const auto update = [&](Evidence& evidence, double weight) {
    evidence = {kFading * evidence.children + weight,
                kFading * evidence.gain + weight * child.gain()};
  };
  for (size_t k = 0; k < evidence_.size(); ++k) {
    update(evidence_[k], prompts_[k].id() == child.prompt() ? 1 : 0);
  }
  update(overall_, 1);
  ++children_;
  recent_.push_back(child);
  if (recent_.size() > kRecentChildren) recent_.pop_front();
}

const proto::EvolvedPrompt* PromptPool::Find(int64_t id) const {
  return id >= 1 && id <= std::ssize(prompts_) ? &prompts_[id - 1] : nullptr;
}

const proto::EvolvedPrompt* PromptPool::WithSections(const proto::PromptSections& sections) const {
  const std::string bytes = sections.SerializeAsString();
  for (const proto::EvolvedPrompt& prompt : prompts_) {
    if (prompt.sections().SerializeAsString() == bytes) return &prompt;
  }
  return nullptr;
}

// Every prompt starts as if it had had two average children.
double PromptPool::Expected(const proto::EvolvedPrompt& prompt) const {
  const Evidence& own = evidence_[prompt.id() - 1];
  const double average = overall_.children > 0 ? overall_.gain / overall_.children : 0;
  return (own.gain + 2 * average) / (own.children + 2);
}

const proto::EvolvedPrompt* PromptPool::Best() const {
  return PromptWithMost(prompts_, [&](const auto& prompt) { return Expected(prompt); });
}

const proto::EvolvedPrompt* PromptPool::Choose(Rng& rng) const {
  // About the spread of one child's gain. The mean of half of it gets a new prompt tried.
  constexpr double kSpread = 0.2;
  return PromptWithMost(prompts_, [&](const auto& prompt) {
    const double doubt = kSpread / std::sqrt(1 + evidence_[prompt.id() - 1].children);
    return Expected(prompt) + doubt * std::normal_distribution<double>(0.5, 1)(rng);
  });
}

// The bounds keep one lucky child from deciding, and any correct child above a failure. Large
// gains over a baseline are easy, and would all go to whichever prompt came first.
double PromptGain(double fitness, double parent_fitness, bool parent_is_baseline) {
  if (!(fitness > 0)) return -0.35;
  const double most = parent_is_baseline ? 0.05 : 0.7;
  return parent_fitness > 0 ? std::clamp(std::log(fitness / parent_fitness), -0.25, most) : 0;
}

}  // namespace landrace
