#include "emitters/llm/prompt_breeder.h"

#include <fmt/format.h>

#include <set>

#include "emitters/calls/llm_link.h"
#include "knowledge/advice.h"
#include "prompts/evolution.h"

namespace landrace {
namespace {

constexpr int kChildrenForARound = 10;

bool AreBuiltIn(const proto::PromptSections& sections) {
  return sections.SerializeAsString() == FirstSections(PromptTexts()).SerializeAsString();
}

// Of the tasks with the latest results, but for the baseline and the generator's kernels.
absl::StatusOr<std::vector<ForeignKernel>> WrittenLeaders(const PromptPool& pool,
                                                          const Store& store) {
  std::vector<ForeignKernel> leaders;
  std::set<size_t> seen;
  for (auto child = pool.recent().rbegin(); child != pool.recent().rend(); ++child) {
    const auto index = static_cast<size_t>(child->task());
    if (index >= store.state().tasks().size() || !seen.insert(index).second) continue;
    const TaskState& task = store.state().tasks()[index];
    const proto::Candidate* leader = task.Leader();
    if (leader == nullptr || leader->id() == kAnchorId) continue;
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, store.ProposalOf(*leader));
    if (!proposal.genome().empty()) continue;
    leaders.push_back({fmt::format("task {}: candidate {}",
                                   OneLine(task.definition().task().name(), 60), leader->id()),
                       AsShown(*leader, proposal).kernel.source()});
  }
  return leaders;
}

}  // namespace

const proto::LlmSettings& PromptBreeder::settings() const {
  return view_.llm->store().state().settings().llm();
}

absl::Status PromptBreeder::Log(const proto::PromptEntry& entry) {
  Store& store = view_.llm->store();
  LR_RETURN_IF_ERROR(store.AppendEntry(kPromptJournal, entry.SerializeAsString()).status());
  return pool_.CatchUp(store);
}

absl::Status PromptBreeder::Seed() {
  LR_RETURN_IF_ERROR(pool_.CatchUp(view_.llm->store()));
  if (root_ != 0) return absl::OkStatus();
  for (const proto::EvolvedPrompt& prompt : pool_.prompts()) {
    if (prompt.origin() == proto::EvolvedPrompt::ORIGIN_TEXTS) root_ = prompt.id();
  }
  proto::PromptEntry entry;
  const proto::PromptSections& first = *entry.mutable_added()->mutable_sections() =
      FirstSections(texts_);
  const bool built_in = AreBuiltIn(first);
  if (!built_in) entry.mutable_added()->set_summary("The user's own texts.");
  // A change of the user's starts the pool afresh, but another version's built-in texts do not.
  if (const proto::EvolvedPrompt* root = pool_.Find(root_)) {
    const bool same = root->sections().SerializeAsString() == first.SerializeAsString();
    if (same || (built_in && root->summary().empty())) return absl::OkStatus();
  }
  LR_RETURN_IF_ERROR(Log(entry));
  root_ = pool_.prompts().back().id();
  const bool inherits = view_.advisor != nullptr && !settings().no_evolution() && built_in;
  return inherits ? SeedFromKnowledge() : absl::OkStatus();
}

absl::Status PromptBreeder::SeedFromKnowledge() {
  const Advice& advice = view_.advisor->Advise(view_.task, view_.state.binding().device());
  for (const proto::EvolvedPrompt& kept : advice.prompts) {
    if (pool_.WithSections(kept.sections()) != nullptr || !CheckSections(kept.sections()).ok()) {
      continue;
    }
    proto::PromptEntry entry;
    proto::EvolvedPrompt& prompt = *entry.mutable_added();
    prompt.set_origin(proto::EvolvedPrompt::ORIGIN_KNOWLEDGE);
    *prompt.mutable_sections() = kept.sections();
    *prompt.mutable_prior() = kept.prior();
    prompt.set_summary(kept.summary());
    LR_RETURN_IF_ERROR(Log(entry));
  }
  return absl::OkStatus();
}

absl::StatusOr<proto::EvolvedPrompt> PromptBreeder::Choose(Rng& rng) {
  LR_RETURN_IF_ERROR(Seed());
  return settings().no_evolution() ? *pool_.Find(root_) : *pool_.Choose(rng);
}

absl::StatusOr<proto::EvolvedPrompt> PromptBreeder::Recall(int64_t id, Rng& rng) {
  LR_RETURN_IF_ERROR(Seed());
  const proto::EvolvedPrompt* prompt = pool_.Find(id);
  return prompt != nullptr && !prompt->retired() ? *prompt : Choose(rng);
}

absl::Status PromptBreeder::Score(const proto::PromptEntry::Child& child) {
  LR_RETURN_IF_ERROR(pool_.CatchUp(view_.llm->store()));
  if (pool_.HasTaken(child.call())) return absl::OkStatus();
  proto::PromptEntry entry;
  *entry.mutable_child() = child;
  return Log(entry);
}

absl::Status PromptBreeder::Evolve(bool may_ask) {
  if (settings().no_evolution()) return absl::OkStatus();
  LlmLink& link = *view_.llm;
  LR_RETURN_IF_ERROR(pool_.CatchUp(link.store()));
  const int every = settings().evolve_every() > 0 ? settings().evolve_every() : kChildrenForARound;
  const int64_t before = pool_.rounds().empty() ? 0 : pool_.rounds().back().children();
  // A round stays due until it ends, so there is no answer to look for before that.
  if (pool_.children() < before + every) return absl::OkStatus();
  const std::vector<TaskState>& tasks = link.store().state().tasks();
  for (int task = 0; task < std::ssize(tasks); ++task) {
    LR_ASSIGN_OR_RETURN(const auto replies, link.Replies(task, CallPurpose::kEvolution));
    if (!replies.empty()) return EndRound(replies[0]);
    may_ask &= tasks[task].stopped() || link.InFlight(task, CallPurpose::kEvolution) == 0;
  }
  if (!may_ask || link.RoomFor(view_.index, CallPurpose::kEvolution) != LlmLink::Room::kNow) {
    return absl::OkStatus();
  }
  return BeginRound();
}

absl::Status PromptBreeder::BeginRound() {
  const proto::EvolvedPrompt& parent = *pool_.Best();
  proto::PromptEntry::Round round;
  round.set_children(pool_.children());
  round.mutable_prompt()->set_parent(parent.id());
  LR_ASSIGN_OR_RETURN(const auto leaders, WrittenLeaders(pool_, view_.llm->store()));
  return view_.llm
      ->Ask({.task = view_.index,
             .purpose = CallPurpose::kEvolution,
             .prompt = BuildMetaPrompt(pool_, parent, leaders, view_.state.binding().device(),
                                       texts_, view_.llm->PromptTokens()),
             .context = round.SerializeAsString(),
             .label = "evolve"})
      .status();
}

absl::Status PromptBreeder::EndRound(const LlmReply& reply) {
  proto::PromptEntry entry;
  proto::PromptEntry::Round& round = *entry.mutable_round();
  const proto::EvolvedPrompt* parent =
      round.ParseFromString(reply.context) ? pool_.Find(round.prompt().parent()) : nullptr;
  if (parent == nullptr) return absl::DataLossError("a stored call names no prompt");
  absl::StatusOr<proto::EvolvedPrompt> child =
      reply.kind == LlmReply::Kind::kWhole
          ? EvolvePrompt(*parent, reply.text)
          : absl::InvalidArgumentError("there is no whole answer: " + reply.detail);
  if (child.ok() && pool_.WithSections(child->sections()) != nullptr) {
    child = absl::InvalidArgumentError("it repeats an earlier prompt");
  }
  round.set_call(reply.call);
  round.clear_prompt();
  if (child.ok()) {
    child->set_call(reply.call);
    *round.mutable_prompt() = *child;
  } else {
    round.set_refusal(OneLine(std::string(child.status().message()), 300));
  }
  LR_RETURN_IF_ERROR(Log(entry));
  return view_.llm->Settle(reply.call, child.ok() ? "a new prompt: " + child->summary()
                                                  : "no prompt: " + round.refusal());
}

}  // namespace landrace
