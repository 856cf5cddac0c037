#include "prompts/brief.h"

#include <fmt/format.h>

#include "archive/store.h"
#include "prompts/builder.h"
#include "prompts/evolution.h"
#include "prompts/pool.h"

namespace landrace {
namespace {

absl::Status AddRunToBrief(const Store& store, int index, PromptOrder& order) {
  constexpr size_t kMostElites = 5;
  PromptPool pool;
  LR_RETURN_IF_ERROR(pool.CatchUp(store));
  if (const proto::EvolvedPrompt* best = pool.Best()) order.sections = best->sections();
  const TaskState& state = store.state().tasks().at(index);
  order.state = &state;
  for (const proto::Elite& elite : state.archive().Elites()) {
    const proto::Candidate& candidate = *state.Find(elite.id());
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(candidate));
    if (!order.parent) {
      order.parent = AsShown(candidate, proposal);
    } else {
      order.elites.push_back(AsShown(candidate, proposal));
    }
    if (order.elites.size() == kMostElites) break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> WriteBrief(const Task& task, const proto::Device& device,
                                       const BriefOptions& options) {
  const Store* store = options.store;
  const PromptTexts texts(store != nullptr ? store->state().settings().llm()
                                           : proto::LlmSettings());
  PromptOrder order{.task = task, .device = device, .texts = texts};
  order.sections = FirstSections(texts);
  order.insights = options.insights;
  if (options.tokens > 0) order.tokens = options.tokens;
  if (store != nullptr) LR_RETURN_IF_ERROR(AddRunToBrief(*store, options.index, order));
  std::optional<ChatPrompt> prompt = BuildPrompt(order);
  if (!prompt) order.parent.reset();
  const ChatPrompt brief = prompt ? *prompt : BuildPrompt(order).value_or(ChatPrompt());
  return fmt::format("{}\n\n{}\n\n{}\n", brief.system, brief.stable, brief.varying);
}

}  // namespace landrace
