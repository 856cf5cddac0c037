#include "emitters/llm/questions.h"

#include <algorithm>
#include <array>

#include "archive/selection.h"
#include "knowledge/advice.h"
#include "prompts/edits.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

// Calls are few and dear, so half of them go to the best of the island.
std::optional<Parent> ParentForModel(const Archive& archive, Rng& rng) {
  std::optional<Parent> parent = SelectParent(archive, rng);
  if (!parent || !DrawChance(0.5, rng)) return parent;
  const proto::Elite* best = archive.islands()[parent->island].Best();
  if (best == nullptr) return parent;
  return Parent{best->id(), parent->island, archive.GradientAt(parent->island, best->cell())};
}

void AddMissingHeaders(const proto::Kernel& from, proto::Kernel& to) {
  for (const proto::SourceFile& header : from.headers()) {
    const bool present = std::any_of(to.headers().begin(), to.headers().end(),
                                     [&](const auto& own) { return own.name() == header.name(); });
    if (!present) *to.add_headers() = header;
  }
}

}  // namespace

PromptOrder QuestionWriter::Blank(const proto::EvolvedPrompt& prompt) const {
  return {.task = view_.task,
          .device = view_.state.binding().device(),
          .texts = texts_,
          .sections = prompt.sections(),
          .tokens = view_.llm->PromptTokens(),
          .state = &view_.state};
}

absl::StatusOr<ShownKernel> QuestionWriter::Shown(int64_t id) const {
  const proto::Candidate* candidate = view_.state.Find(id);
  if (candidate == nullptr) return absl::DataLossError("a stored call names no candidate");
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, view_.proposal_of(*candidate));
  return AsShown(*candidate, proposal);
}

// Of the island, fittest first. The plain program, or one far behind the best, has little to teach.
std::vector<int64_t> QuestionWriter::OtherElites(int64_t parent, int island) const {
  constexpr size_t kMostElites = 4;
  std::vector<proto::Elite> elites;
  const Grid& grid = view_.state.archive().islands()[island];
  for (const auto& [cell, elite] : grid.cells()) {
    if (elite.id() != parent && elite.fitness() >= 0.3 * grid.Best()->fitness() &&
        view_.state.Find(elite.id())->arm() != "plain") {
      elites.push_back(elite);
    }
  }
  std::stable_sort(elites.begin(), elites.end(),
                   [](const auto& a, const auto& b) { return a.fitness() > b.fitness(); });
  std::vector<int64_t> ids;
  for (size_t k = 0; k < std::min(elites.size(), kMostElites); ++k) ids.push_back(elites[k].id());
  return ids;
}

// A kernel from scratch would get round what the user has marked as fixed.
bool QuestionWriter::KeepsProtectedText() const {
  const proto::Target target = view_.state.binding().device().target();
  std::vector<proto::Kernel> given = StartsFor(view_.task, target);
  given.push_back(view_.state.binding().anchor());
  if (const auto reference = ReferenceFor(view_.task, target)) given.push_back(*reference);
  return std::any_of(given.begin(), given.end(),
                     [](const proto::Kernel& kernel) { return HasProtectedText(kernel.source()); });
}

std::string QuestionWriter::DrawArm(const proto::Candidate* parent, bool can_cross,
                                    Rng& rng) const {
  static constexpr std::array<const char*, 3> kArms = {"write", "edit", "cross"};
  if (parent == nullptr) return "write";
  // The plain program is not worth editing, and at first any parent may be a poor design.
  const double write = parent->arm() == "plain" ? 3 : book_.empty() ? 0.6 : 0.2;
  std::vector<double> weights = {KeepsProtectedText() ? 0 : write, 0.65, can_cross ? 0.15 : 0};
  for (size_t k = 0; k < kArms.size(); ++k) {
    weights[k] *= view_.state.Advantage(ArmName("llm", kArms[k]));
  }
  return kArms[DrawWeighted(weights, rng)];
}

absl::Status QuestionWriter::AddContext(proto::KernelOrder& order, PromptOrder& words) const {
  constexpr int kTipsShown = 6;
  constexpr size_t kIdeasShown = 8;
  for (const int64_t id : OtherElites(order.parent(), order.island())) {
    if (id == order.second_parent()) continue;
    LR_ASSIGN_OR_RETURN(ShownKernel elite, Shown(id));
    words.elites.push_back(std::move(elite));
  }
  words.tried = book_.LatestAccounts(kIdeasShown);
  if (view_.advisor == nullptr || view_.llm->store().state().settings().llm().no_insights()) {
    return absl::OkStatus();
  }
  const proto::Bottleneck bottleneck =
      words.parent ? words.parent->candidate.profile().bottleneck() : proto::BOTTLENECK_UNSPECIFIED;
  for (const Tip& tip : view_.advisor->Tips(view_.task, words.device, bottleneck, kTipsShown)) {
    words.insights.push_back(tip.text);
    order.add_advice(tip.id);
  }
  // In turn, as one answer takes over most of what one of them has to teach.
  const auto& winners = view_.advisor->Advise(view_.task, words.device).past_winners;
  if (!winners.empty()) {
    const PastWinner& winner = winners[book_.size() % winners.size()];
    words.past_winner = {winner.situation + ". " + winner.idea, winner.file};
  }
  return absl::OkStatus();
}

std::optional<LlmQuestion> QuestionWriter::Worded(const proto::KernelOrder& order,
                                                  PromptOrder& words) const {
  words.arm = order.arm();
  std::optional<ChatPrompt> prompt = BuildPrompt(words);
  if (!prompt) return std::nullopt;
  proto::KernelOrder sent = order;
  const bool shown = !words.insights.empty() &&
                     prompt->varying.find(OneLine(words.insights[0], 500)) != std::string::npos;
  if (!shown && order.repairs() == 0) sent.clear_advice();
  return LlmQuestion{.task = view_.index,
                     .prompt = *std::move(prompt),
                     .context = sent.SerializeAsString(),
                     .label = order.arm()};
}

QuestionWriter::Question QuestionWriter::Fresh(const proto::EvolvedPrompt& prompt, Rng& rng) {
  // In turn, so that calls which are made together differ.
  static constexpr std::array<const char*, 6> kApproaches = {"bottleneck", "structure",  "data",
                                                             "arithmetic", "bottleneck", "overlap"};
  // Or a run that is resumed for each batch of answers would see only the first few.
  if (turn_ == 0) turn_ = std::max(view_.state.candidates().size(), 1);
  const char* approach = kApproaches[(turn_++ - 1) % kApproaches.size()];
  const Parent parent = ParentForModel(view_.state.archive(), rng).value_or(Parent());
  const std::vector<int64_t> others = OtherElites(parent.id, parent.island);
  const std::string arm = DrawArm(view_.state.Find(parent.id), !others.empty(), rng);
  const proto::Candidate* leader = view_.state.Leader();
  // An arm whose parents do not fit the prompt gives way to one with fewer.
  const int most_parents = arm == "cross" ? 2 : arm == "edit" ? 1 : 0;
  const int fewest_parents = parent.id != 0 && KeepsProtectedText() ? 1 : 0;
  for (int parents = most_parents; parents >= fewest_parents; --parents) {
    PromptOrder words = Blank(prompt);
    words.approach = approach;
    proto::KernelOrder order;
    order.set_arm(parents == 2 ? "cross" : parents == 1 ? "edit" : "write");
    order.set_prompt(prompt.id());
    order.set_island(parent.island);
    order.set_rival(parents == 0 && leader != nullptr ? leader->id() : parent.id);
    if (parents >= 1) {
      order.set_parent(parent.id);
      words.gradient = parent.gradient;
      LR_ASSIGN_OR_RETURN(words.parent, Shown(parent.id));
    }
    if (parents == 2) {
      order.set_second_parent(others[DrawBelow(std::min<size_t>(others.size(), 2), rng)]);
      LR_ASSIGN_OR_RETURN(words.second_parent, Shown(order.second_parent()));
    }
    LR_RETURN_IF_ERROR(AddContext(order, words));
    if (std::optional<LlmQuestion> question = Worded(order, words)) return question;
  }
  return std::nullopt;
}

QuestionWriter::Question QuestionWriter::Repair(const proto::AnswerEntry& answer,
                                                const proto::EvolvedPrompt& prompt) const {
  proto::KernelOrder order = answer.order();
  order.set_arm("repair");
  order.set_prompt(prompt.id());
  order.set_repairs(order.repairs() + 1);
  if (order.idea().empty()) order.set_idea(answer.idea());
  if (answer.candidate() != 0) order.set_broken(answer.candidate());
  PromptOrder words = Blank(prompt);
  words.mishap = {.idea = order.idea(), .problem = answer.problem(), .answer = answer.text()};
  if (order.broken() != 0 || order.parent() != 0) {
    LR_ASSIGN_OR_RETURN(words.parent, Shown(order.broken() != 0 ? order.broken() : order.parent()));
    if (order.broken() != 0) words.mishap.error = book_.Rejection(words.parent->candidate);
  }
  std::optional<LlmQuestion> question = Worded(order, words);
  if (question) question->label = "repair of " + std::to_string(answer.call());
  return question;
}

// Headers come from the run alone, so a model's #include can name no file on the user's disk.
absl::StatusOr<proto::Kernel> QuestionWriter::StartOf(const proto::KernelOrder& order) const {
  const proto::Target target = view_.state.binding().device().target();
  const int64_t current = order.broken() != 0 ? order.broken() : order.parent();
  proto::Kernel start;
  start.set_target(target);
  for (const int64_t id : {current, order.second_parent(), order.rival()}) {
    if (id == 0) continue;
    LR_ASSIGN_OR_RETURN(const ShownKernel shown, Shown(id));
    if (id == current) start.set_source(shown.kernel.source());
    const bool is_parent = id == current || id == order.second_parent();
    if (is_parent && shown.kernel.approximate()) start.set_approximate(true);
    AddMissingHeaders(shown.kernel, start);
  }
  AddMissingHeaders(ReferenceFor(view_.task, target).value_or(proto::Kernel()), start);
  return start;
}

}  // namespace landrace
