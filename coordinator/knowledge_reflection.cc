#include "coordinator/knowledge_reflection.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <tuple>
#include <utility>

#include "emitters/calls/llm_link.h"
#include "knowledge/reflection.h"

namespace landrace {
namespace {

constexpr int kDefaultReflectEvery = 20;
constexpr CallPurpose kReflecting = CallPurpose::kReflection;

}  // namespace

Reflector::Reflector(const Store& store, Reviews reviews)
    : store_(store), reviews_(std::move(reviews)) {}

void Reflector::Watch(int task) {
  constexpr int kLookBack = 512;  // On a resume.
  const proto::LlmSettings& settings = store_.state().settings().llm();
  if (settings.models().empty() || settings.no_reflection()) return;
  const CandidateTable& candidates = store_.state().tasks()[task].candidates();
  int64_t& last =
      watched_.try_emplace(task, std::max(candidates.size() - kLookBack, 0)).first->second;
  proto::Candidate scratch;
  while (last < candidates.size() && candidates.rows()[last].verdict_event != 0) {
    const proto::Candidate& candidate = candidates.Peek(++last, scratch);
    if (candidate.emitter() == "llm") results_[candidate.verdict_event()] = task;
  }
}

absl::Status Reflector::CatchUp(LlmLink& llm) {
  for (const uint64_t event : store_.state().Journal(kReflectionJournal)) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, store_.EntryAt(event));
    proto::ReflectionEntry entry;
    entry.ParseFromString(bytes);
    logged_calls_.insert(entry.call());
    reflected_up_to_ = std::max(reflected_up_to_, entry.event());
  }
  for (int task = 0; task < std::ssize(store_.state().tasks()); ++task) {
    LR_ASSIGN_OR_RETURN(const std::vector<LlmReply> replies, llm.Replies(task, kReflecting));
    if (!replies.empty() || llm.InFlight(task, kReflecting) > 0) awaited_tasks_.insert(task);
  }
  caught_up_ = true;
  return absl::OkStatus();
}

absl::Status Reflector::Ask(LlmLink& llm) {
  if (!review_) review_ = reviews_.take();
  if (!review_) return absl::OkStatus();
  const LlmLink::Room room = llm.RoomFor(reviewed_task_, kReflecting);
  if (room == LlmLink::Room::kLater) return absl::OkStatus();
  const int task = std::exchange(reviewed_task_, -1);
  std::optional<ReflectionQuestion> question =
      AskForReflection(*review_, PromptTexts(store_.state().settings().llm()), llm.PromptTokens());
  review_.reset();
  if (room == LlmLink::Room::kNever || !question) return absl::OkStatus();
  question->order.set_event(reflected_up_to_);
  awaited_tasks_.insert(task);
  return llm
      .Ask({task, kReflecting, question->prompt, question->order.SerializeAsString(), "reflection"})
      .status();
}

// The entry is durable before the knowledge base hears of it, so a crash cannot make an edit twice.
absl::StatusOr<bool> Reflector::TakeIn(LlmLink& llm, const LlmReply& reply) {
  if (!logged_calls_.insert(reply.call).second) {
    LR_RETURN_IF_ERROR(llm.Settle(reply.call, "its edits are logged"));
    return false;
  }
  proto::ReflectionOrder order;
  order.ParseFromString(reply.context);
  reflected_up_to_ = std::max(reflected_up_to_, order.event());
  proto::InsightEdit author;
  author.set_model(reply.model);
  author.set_run(store_.state().settings().run_id());
  author.set_call(reply.call);
  author.set_unix_seconds(std::time(nullptr));
  const bool whole = reply.kind == LlmReply::Kind::kWhole;
  const proto::ReflectionEntry entry = ReadReflection(whole ? reply.text : "", order, author);
  LR_RETURN_IF_ERROR(
      llm.store().AppendEntry(kReflectionJournal, entry.SerializeAsString()).status());
  std::string outcome =
      fmt::format("{} edit{} to insights", entry.edits_size(), entry.edits_size() == 1 ? "" : "s");
  if (!entry.refusals().empty()) {
    outcome += fmt::format("; refused: {}", fmt::join(entry.refusals(), "; "));
  }
  LR_RETURN_IF_ERROR(llm.Settle(reply.call, whole ? outcome : "no edits: " + reply.detail));
  LR_RETURN_IF_ERROR(llm.store().Commit());
  return !entry.edits().empty();
}

absl::StatusOr<bool> Reflector::Tend(LlmLink& llm) {
  if (!caught_up_) LR_RETURN_IF_ERROR(CatchUp(llm));
  bool edited = false;
  for (const int awaited : std::exchange(awaited_tasks_, {})) {
    LR_ASSIGN_OR_RETURN(const std::vector<LlmReply> replies, llm.Replies(awaited, kReflecting));
    for (const LlmReply& reply : replies) {
      LR_ASSIGN_OR_RETURN(const bool has_edits, TakeIn(llm, reply));
      edited |= has_edits;
    }
    if (llm.InFlight(awaited, kReflecting) > 0) awaited_tasks_.insert(awaited);
  }
  const proto::LlmSettings& settings = store_.state().settings().llm();
  const int every = settings.reflect_every() > 0 ? settings.reflect_every() : kDefaultReflectEvery;
  results_.erase(results_.begin(), results_.upper_bound(reflected_up_to_));
  if (reviewed_task_ >= 0) {
    LR_RETURN_IF_ERROR(Ask(llm));
  } else if (awaited_tasks_.empty() && std::ssize(results_) >= every) {
    std::tie(reflected_up_to_, reviewed_task_) = *results_.rbegin();
    reviews_.order(reviewed_task_);
  }
  return edited;
}

}  // namespace landrace
