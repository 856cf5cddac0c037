#include "prompts/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include "prompts/device_text.h"
#include "prompts/edits.h"
#include "prompts/task_text.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

constexpr size_t kPromptBytesPerToken = 3;  // As EstimateTokens has it.
constexpr int kEssential = 0;

struct PromptPart {
  std::string ChatPrompt::*place;
  int rank;  // Higher ones are left out first.
  std::string text;
  bool kept = false;

  size_t bytes() const { return text.size() + 2; }
  bool stable() const { return place != &ChatPrompt::varying; }
};

std::string BulletList(const std::vector<std::string>& items, size_t most_each) {
  std::string text;
  for (const std::string& item : items) text += "\n- " + OneLine(item, most_each);
  return text;
}

class PromptBuilder {
 public:
  PromptBuilder(const PromptOrder& order, size_t task_bytes)
      : order_(order), texts_(order.texts), language_(FenceLanguage(order.device.target())) {
    AddRules();
    AddSubject(task_bytes);
    AddSearch();
    AddParents();
    AddJob();
  }

  static size_t BudgetOf(const PromptOrder& order) {
    return kPromptBytesPerToken * std::max(order.tokens - 3, 0);
  }
  size_t EssentialBytes() const;
  ChatPrompt Assemble();

 private:
  void Add(std::string ChatPrompt::*place, int rank, std::string text) {
    if (!text.empty()) parts_.push_back({place, rank, std::move(text)});
  }
  void AddRules();
  void AddSubject(size_t task_bytes);
  void AddSearch();
  void AddParents();
  void AddJob();
  std::string SourceText(const ShownKernel& shown) const;
  std::string HintText() const;

  const PromptOrder& order_;
  const PromptTexts& texts_;
  std::string language_;
  std::vector<PromptPart> parts_;
};

void PromptBuilder::AddRules() {
  constexpr auto kSystem = &ChatPrompt::system;
  const bool cuda = order_.device.target() == proto::TARGET_CUDA;
  Add(kSystem, kEssential, texts_.Fill("role", {{"language", cuda ? "CUDA" : "OpenCL C"}}));
  Add(kSystem, kEssential, texts_.Fill("file", {{"example", texts_.Fill("example_" + language_)}}));
  Add(kSystem, 1, texts_.Fill("rules_" + language_));
  Add(kSystem, 2, texts_.Fill("checks"));
  if (order_.arm.empty()) return;
  Add(kSystem, kEssential, texts_.Fill("answer", {{"language", language_}}));
}

// The sections go last, as they are the first thing that differs between two calls of a task.
void PromptBuilder::AddSubject(size_t task_bytes) {
  constexpr auto kStable = &ChatPrompt::stable;
  Add(kStable, kEssential, DeviceInPrompt(order_.device));
  int rank = 3;
  for (const std::string& name : AdviceTextNames(order_.device, order_.task)) {
    Add(kStable, std::exchange(rank, std::max(rank + 1, 5)), texts_.Fill(name));
  }
  Add(kStable, kEssential, TaskInPrompt(order_.task, order_.device, texts_, task_bytes));
  if (order_.task.has_graph()) Add(kStable, 1, texts_.Fill("notation"));
  if (!order_.task.notes.empty()) {
    Add(kStable, kEssential,
        "The user's notes on this task:\n\n" +
            Fenced(Abridged(order_.task.notes, BudgetOf(order_) / 6)));
  }
  const proto::PromptSections& sections = order_.sections;
  Add(kStable, 4,
      fmt::format("# How to work\n\n## Philosophy\n\n{}\n\n## Strategies\n\n{}\n\n## Pitfalls\n\n{}"
                  "\n\n## Analysis\n\n{}",
                  sections.philosophy(), sections.strategies(), sections.pitfalls(),
                  sections.analysis()));
}

void PromptBuilder::AddSearch() {
  constexpr auto kVarying = &ChatPrompt::varying;
  constexpr size_t kElitesWithCode = 2;
  if (!order_.insights.empty()) {
    Add(kVarying, 3,
        "# From earlier searches\n\nMeasured on other runs, and so only leads:\n" +
            BulletList(order_.insights, 500));
  }
  if (order_.past_winner && !order_.second_parent) {
    Add(kVarying, 6,
        texts_.Fill("past_winner", {{"about", OneLine(order_.past_winner->about, 800)},
                                    {"file", Fenced(order_.past_winner->source, language_)}}));
  }
  if (order_.state == nullptr) return;
  if (const proto::Candidate* leader = order_.state->TimeToBeat()) {
    const std::string best = TimeInPrompt(leader->search().timing().ms());
    const std::string times =
        leader->id() == kAnchorId
            ? best + ", which is the time to beat"
            : TimeInPrompt(leader->search().anchor().ms()) + ". The time to beat is " + best;
    const std::string baseline = order_.state->AnchorIsPlainProgram()
                                     ? "plain program: one simple kernel for each operator"
                                     : OneLine(order_.state->binding().baseline(), 100);
    Add(kVarying, kEssential,
        fmt::format("# The search so far\n\nThe baseline ({}) takes {}.", baseline, times));
  }
  if (!order_.tried.empty()) {
    Add(kVarying, 2, "The latest ideas, and what came of them:\n" + BulletList(order_.tried, 600));
  }
  std::vector<std::string> summaries;
  for (const ShownKernel& elite : order_.elites) {
    summaries.push_back(KernelSummary(elite, *order_.state));
  }
  if (summaries.empty()) return;
  Add(kVarying, 4, "The fastest kernels of other kinds:\n" + BulletList(summaries, 600));
  // Code costs many tokens, so it is shown only where there is little other code to learn from.
  const size_t with_code = order_.second_parent ? 0 : kElitesWithCode - (order_.parent ? 1 : 0);
  for (size_t k = 0; k < std::min(with_code, order_.elites.size()); ++k) {
    const ShownKernel& elite = order_.elites[k];
    Add(kVarying, 5,
        fmt::format("Candidate {}, for comparison:\n\n{}", elite.candidate.id(),
                    SourceText(elite)));
  }
}

std::string PromptBuilder::SourceText(const ShownKernel& shown) const {
  const std::optional<proto::Kernel> reference = ReferenceFor(order_.task, order_.device.target());
  if (!reference || reference->source() != shown.kernel.source()) {
    return Fenced(shown.kernel.source(), language_);
  }
  const bool shown_whole = std::any_of(parts_.begin(), parts_.end(), [&](const PromptPart& part) {
    return part.rank == kEssential && part.text.find(reference->source()) != std::string::npos;
  });
  return shown_whole ? "Its file is the reference, above." : Fenced(reference->source(), language_);
}

void PromptBuilder::AddParents() {
  constexpr auto kVarying = &ChatPrompt::varying;
  const auto add = [&](std::string_view title, const ShownKernel& shown) {
    const std::string measured =
        shown.candidate.has_search()
            ? fmt::format("{}\n{}\n\n", KernelSummary(shown, *order_.state),
                          ProfileText(shown.candidate, texts_))
            : "";
    Add(kVarying, kEssential, fmt::format("# {}\n\n{}{}", title, measured, SourceText(shown)));
  };
  if (order_.second_parent) add("The second kernel", *order_.second_parent);
  if (!order_.parent) return;
  add(order_.arm.empty() ? "The fastest kernel" : "The current kernel", *order_.parent);
  if (order_.task.has_graph()) {
    Add(kVarying, 1,
        HeadersText(IncludedHeaders(order_.parent->kernel, order_.task), BudgetOf(order_) / 5));
  }
  if (HasProtectedText(order_.parent->kernel.source())) {
    Add(kVarying, kEssential, texts_.Fill("protected"));
  }
}

// The way out of the parent's cell that has paid best, or is least explored.
std::string PromptBuilder::HintText() const {
  constexpr double kLeastSlope = 0.05;
  const Gradient& gradient = order_.gradient;
  const auto steepest = std::max_element(gradient.begin(), gradient.end(), [](double a, double b) {
    return std::abs(a) < std::abs(b);
  });
  if (steepest == gradient.end() || std::abs(*steepest) < kLeastSlope) return "";
  const Axis& axis = order_.state->archive().descriptors().axes()[steepest - gradient.begin()];
  const std::string hint =
      texts_.Entry("hints", fmt::format("{} {}", axis.name, *steepest > 0 ? "up" : "down"));
  return hint.empty() ? "" : fmt::format("{} {}", texts_.Entry("hints", "lead"), hint);
}

void PromptBuilder::AddJob() {
  constexpr auto kVarying = &ChatPrompt::varying;
  if (order_.arm.empty()) return;
  if (order_.arm != "repair") {
    Add(kVarying, 3, HintText());
    Add(kVarying, kEssential,
        texts_.Fill(order_.arm, {{"approach", texts_.Entry("approaches", order_.approach)}}));
    return;
  }
  const Mishap& mishap = order_.mishap;
  const size_t most = std::min<size_t>(BudgetOf(order_) / 8, 6000);
  if (!mishap.error.empty()) {
    Add(kVarying, kEssential, "It was rejected:\n\n" + Fenced(Abridged(mishap.error, most)));
  }
  if (!mishap.answer.empty()) {
    Add(kVarying, 1,
        "# Your last answer\n\n" + Fenced(Abridged(mishap.answer, BudgetOf(order_) / 4)));
  }
  if (!mishap.problem.empty()) {
    Add(kVarying, kEssential,
        "Your last answer could not be used, and changed nothing:\n\n" +
            Fenced(Abridged(mishap.problem, most)));
  }
  Add(kVarying, kEssential,
      texts_.Fill(mishap.problem.empty() ? "repair" : "retry",
                  {{"idea", mishap.idea.empty() ? "not stated" : OneLine(mishap.idea, 600)}}));
}

size_t PromptBuilder::EssentialBytes() const {
  return std::accumulate(parts_.begin(), parts_.end(), size_t{0},
                         [](size_t sum, const PromptPart& part) {
                           return sum + (part.rank == kEssential ? part.bytes() : 0);
                         });
}

// The stable parts choose first, within a fixed share, so that they seldom depend on the others.
ChatPrompt PromptBuilder::Assemble() {
  const size_t budget = BudgetOf(order_);
  std::vector<PromptPart*> by_rank;
  for (PromptPart& part : parts_) by_rank.push_back(&part);
  const auto order_of = [](const PromptPart* part) {
    return std::tuple(part->rank != kEssential, !part->stable(), part->rank);
  };
  std::stable_sort(by_rank.begin(), by_rank.end(),
                   [&](const auto* a, const auto* b) { return order_of(a) < order_of(b); });
  size_t used = 0;
  size_t stable = 0;
  for (PromptPart* part : by_rank) {
    const bool fits = used + part->bytes() <= budget &&
                      (!part->stable() || stable + part->bytes() <= budget * 7 / 10);
    part->kept = part->rank == kEssential || fits;
    used += part->kept ? part->bytes() : 0;
    stable += part->kept && part->stable() ? part->bytes() : 0;
  }
  ChatPrompt prompt;
  for (const PromptPart& part : parts_) {
    std::string& text = prompt.*part.place;
    if (part.kept) text += (text.empty() ? "" : "\n\n") + part.text;
  }
  return prompt;
}

}  // namespace

std::optional<ChatPrompt> BuildPrompt(const PromptOrder& order) {
  constexpr size_t kLeastTaskBytes = 400;
  const size_t budget = PromptBuilder::BudgetOf(order);
  PromptBuilder whole(order, budget);
  if (whole.EssentialBytes() <= budget) return whole.Assemble();
  const size_t others = PromptBuilder(order, 0).EssentialBytes();
  // A correct parent defines the result too, so the task may give way to it.
  const bool has_parent = order.parent.has_value();
  if (has_parent && (others + kLeastTaskBytes > budget || !order.parent->candidate.has_search())) {
    return std::nullopt;
  }
  PromptBuilder abridged(order, std::max(budget - std::min(budget, others + 200), kLeastTaskBytes));
  if (has_parent && abridged.EssentialBytes() > budget) return std::nullopt;
  return abridged.Assemble();
}

}  // namespace landrace
