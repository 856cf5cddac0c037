#include "emitters/llm.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "archive/fitness.h"
#include "emitters/calls/llm_link.h"
#include "emitters/llm/answer_book.h"
#include "emitters/llm/pacing.h"
#include "emitters/llm/prompt_breeder.h"
#include "emitters/llm/questions.h"
#include "emitters/llm/reply_parser.h"

namespace landrace {
namespace {

constexpr int kUsualRepairs = 2;
constexpr size_t kMostAnswerShown = 24'000;

proto::Proposal ProposalOfAnswer(const proto::AnswerEntry& answer, proto::Kernel kernel) {
  const proto::KernelOrder& order = answer.order();
  proto::Proposal proposal;
  *proposal.mutable_kernel() = std::move(kernel);
  proposal.set_arm(order.arm());
  proposal.set_parent(order.parent());
  proposal.set_second_parent(order.second_parent());
  proposal.set_island(order.island());
  proposal.set_prompt(order.prompt());
  proposal.set_call(answer.call());
  *proposal.mutable_advice() = order.advice();
  proposal.set_idea(order.idea().empty() ? answer.idea() : order.idea());
  proposal.set_schedule(OneLine(proposal.idea(), 160));
  return proposal;
}

class AbsentModelEmitter final : public Emitter {
 public:
  std::vector<Arm> Arms() const override { return {{"answer", Arm::Turn::kPaid}}; }
  Emission Propose(const std::string& /*arm*/, Rng& /*rng*/) override { return std::nullopt; }
  bool UsedUp() const override { return true; }
};

class LlmEmitter final : public Emitter {
 public:
  explicit LlmEmitter(const SearchView& view)
      : view_(view),
        link_(*view.llm),
        settings_(link_.store().state().settings()),
        texts_(settings_.llm()),
        book_(view, link_.store()),
        breeder_(view, texts_),
        writer_(view, texts_, book_),
        pacing_(settings_, view.state) {}

  std::vector<Arm> Arms() const override { return {{"answer", Arm::Turn::kPaid}}; }
  absl::Status Tend(bool opening_over, Rng& rng) override;
  Emission Propose(const std::string& arm, Rng& rng) override;
  absl::Status Conclude() override;
  bool UsedUp() const override { return !Expecting() && (pacing_.NearTheLimit() || !HasRoom()); }
  bool Pending() const override { return Expecting() || (!pacing_.TooLateToBuy() && HasRoom()); }
  bool ClaimsBudget() const override;
  bool Owes() const override { return AnswersAreComing() || book_.HasAwaited(); }

 private:
  int InFlight() const { return link_.InFlight(view_.index, CallPurpose::kKernel); }
  LlmLink::Room Room() const { return link_.RoomFor(view_.index, CallPurpose::kKernel); }
  bool Expecting() const { return InFlight() > 0 || link_.Owed(view_.index) > 0; }
  bool HasRoom() const { return !nothing_fits_ && Room() != LlmLink::Room::kNever; }
  bool OpeningIsAwaited() const;
  bool AnswersAreComing() const;

  absl::Status Judge();
  absl::Status Score(const proto::AnswerEntry& answer);
  bool DeservesRepair(const proto::AnswerEntry& answer) const;
  absl::Status Buy(Rng& rng);
  QuestionWriter::Question NextQuestion(Rng& rng);
  Emission Read(const LlmReply& reply);
  absl::StatusOr<proto::Kernel> KernelIn(const LlmReply& reply, proto::AnswerEntry& answer) const;
  std::string WhyNoNews(const proto::Kernel& kernel, const std::string& start) const;

  const SearchView& view_;
  LlmLink& link_;
  const proto::Settings& settings_;
  PromptTexts texts_;
  AnswerBook book_;
  PromptBreeder breeder_;
  QuestionWriter writer_;
  ModelPacing pacing_;
  bool loaded_ = false;
  bool started_ = false;       // The opening has had its turn.
  bool nothing_fits_ = false;  // The prompt's budget holds no kernel that may be edited.
  std::chrono::steady_clock::time_point last_heard_ = std::chrono::steady_clock::now();
};

absl::Status LlmEmitter::Tend(bool opening_over, Rng& rng) {
  LR_RETURN_IF_ERROR(Judge());
  started_ |= view_.state.evaluations() > 0 && !OpeningIsAwaited() &&
              (opening_over || pacing_.OpeningHadItsShare());
  LR_ASSIGN_OR_RETURN(const auto replies, link_.Replies(view_.index, CallPurpose::kKernel));
  // A result is seconds away and a call takes a minute, so each question knows all results.
  const bool informed = replies.empty() && !book_.HasAwaited();
  const bool may_buy =
      started_ && informed && !pacing_.TooLateToBuy() && Room() == LlmLink::Room::kNow;
  LR_RETURN_IF_ERROR(breeder_.Evolve(may_buy));
  pacing_.SetCallsInFlight(InFlight());
  if (may_buy) LR_RETURN_IF_ERROR(Buy(rng));
  pacing_.SetCallsInFlight(InFlight());
  return absl::OkStatus();
}

absl::Status LlmEmitter::Conclude() {
  LR_RETURN_IF_ERROR(Judge());
  return breeder_.Evolve(false);
}

bool LlmEmitter::OpeningIsAwaited() const {
  const std::set<int64_t>& unanswered = view_.state.unanswered();
  return std::any_of(unanswered.begin(), unanswered.end(),
                     [&](int64_t id) { return view_.state.Find(id)->opening(); });
}

bool LlmEmitter::ClaimsBudget() const {
  if (!started_) {
    return pacing_.OpeningHadItsShare() && OpeningIsAwaited() && Room() == LlmLink::Room::kNow;
  }
  return pacing_.InLastSeconds() ? Owes() : pacing_.OthersMustWait() && AnswersAreComing();
}

bool LlmEmitter::AnswersAreComing() const {
  if (link_.Owed(view_.index) > 0) return true;
  if (InFlight() == 0) return false;
  // Nobody may be reading a folder of requests, and a server that fails may not come back.
  const double patience = settings_.llm().patience_seconds();
  const double longest = patience > 0 ? 0.8 * patience : book_.empty() ? 60 : 600;
  return std::chrono::steady_clock::now() - last_heard_ < std::chrono::duration<double>(longest);
}

absl::Status LlmEmitter::Judge() {
  if (!std::exchange(loaded_, true)) LR_RETURN_IF_ERROR(book_.Load());
  for (const proto::AnswerEntry& answer : book_.Open()) {
    if (book_.IsAwaited(answer)) continue;
    if (!breeder_.HasScored(answer.call())) LR_RETURN_IF_ERROR(Score(answer));
    if (!DeservesRepair(answer)) LR_RETURN_IF_ERROR(book_.Close(answer.call()));
  }
  return absl::OkStatus();
}

absl::Status LlmEmitter::Score(const proto::AnswerEntry& answer) {
  const auto fitness_of = [&](int64_t id) {
    const proto::Candidate* candidate = view_.state.Find(id);
    return candidate == nullptr ? 0 : Fitness(candidate->search());
  };
  const double fitness = fitness_of(answer.candidate());
  proto::PromptEntry::Child child;
  child.set_prompt(answer.order().prompt());
  child.set_call(answer.call());
  child.set_task(view_.index);
  child.set_candidate(answer.candidate());
  const int64_t rival = answer.order().rival();
  child.set_gain(PromptGain(fitness, fitness_of(rival), rival == kAnchorId));
  child.set_failed(fitness == 0);
  child.set_account(
      fmt::format("Task {}: {}", OneLine(view_.task.name, 60), book_.Account(answer)));
  return breeder_.Score(child);
}

bool LlmEmitter::DeservesRepair(const proto::AnswerEntry& answer) const {
  const int most = settings_.llm().has_repairs() ? settings_.llm().repairs() : kUsualRepairs;
  if (answer.order().repairs() >= most) return false;
  const proto::Candidate* candidate = view_.state.Find(answer.candidate());
  return candidate == nullptr ? answer.mendable() : candidate->verdict() != proto::VERDICT_CORRECT;
}

absl::Status LlmEmitter::Buy(Rng& rng) {
  while (!nothing_fits_ && Room() == LlmLink::Room::kNow) {
    LR_ASSIGN_OR_RETURN(const std::optional<LlmQuestion> question, NextQuestion(rng));
    nothing_fits_ = !question;
    if (!question) break;
    if (InFlight() == 0) last_heard_ = std::chrono::steady_clock::now();
    LR_RETURN_IF_ERROR(link_.Ask(*question).status());
  }
  return absl::OkStatus();
}

QuestionWriter::Question LlmEmitter::NextQuestion(Rng& rng) {
  constexpr int kTries = 8;
  for (const proto::AnswerEntry& answer : book_.Open()) {
    LR_ASSIGN_OR_RETURN(const auto prompt, breeder_.Recall(answer.order().prompt(), rng));
    LR_ASSIGN_OR_RETURN(auto question, writer_.Repair(answer, prompt));
    // It is closed before the call, so that a crash between the two buys nothing twice.
    LR_RETURN_IF_ERROR(book_.Close(answer.call()));
    if (question) return question;
  }
  for (int attempt = 0; attempt < kTries; ++attempt) {
    LR_ASSIGN_OR_RETURN(const auto prompt, breeder_.Choose(rng));
    LR_ASSIGN_OR_RETURN(auto question, writer_.Fresh(prompt, rng));
    if (question) return question;
  }
  link_.Tell(
      fmt::format("llm: {} gets no more calls, as the kernel to edit does not fit a prompt "
                  "of {} tokens",
                  OneLine(view_.task.name, 100), link_.PromptTokens()));
  return std::nullopt;
}

Emission LlmEmitter::Propose(const std::string& /*arm*/, Rng& /*rng*/) {
  LR_ASSIGN_OR_RETURN(const auto replies, link_.Replies(view_.index, CallPurpose::kKernel));
  for (const LlmReply& reply : replies) {
    if (reply.kind != LlmReply::Kind::kFailed) last_heard_ = std::chrono::steady_clock::now();
    LR_ASSIGN_OR_RETURN(auto proposal, Read(reply));
    if (proposal) return proposal;
  }
  return std::nullopt;
}

std::string LlmEmitter::WhyNoNews(const proto::Kernel& kernel, const std::string& start) const {
  const uint64_t fingerprint = CodeFingerprint(kernel.source());
  if (fingerprint == CodeFingerprint(start)) return "it changes nothing but comments or spacing";
  if (const int64_t twin = book_.Twin(fingerprint)) {
    return fmt::format("it has the code of candidate {}", twin);
  }
  return view_.state.HasProposed(kernel) ? "it has the code of an earlier candidate" : "";
}

// Gives the kernel, if there is one that is new; and otherwise sets the answer's problem.
absl::StatusOr<proto::Kernel> LlmEmitter::KernelIn(const LlmReply& reply,
                                                   proto::AnswerEntry& answer) const {
  LR_ASSIGN_OR_RETURN(proto::Kernel kernel, writer_.StartOf(answer.order()));
  if (reply.kind == LlmReply::Kind::kCutOff) {
    answer.set_problem("it was cut off before its end");
    answer.set_mendable(true);
    return kernel;
  }
  const std::string start = kernel.source();
  const ParsedReply parsed = ParseReply(reply.text, start);
  answer.set_idea(parsed.idea);
  if (parsed.source.ok()) {
    kernel.set_source(*parsed.source);
    answer.set_problem(WhyNoNews(kernel, start));
  } else {
    answer.set_problem(std::string(parsed.source.status().message()));
    answer.set_mendable(true);
    answer.set_text(Abridged(reply.text, kMostAnswerShown));
  }
  return kernel;
}

Emission LlmEmitter::Read(const LlmReply& reply) {
  const auto settle = [&](const std::string& problem) -> Emission {
    LR_RETURN_IF_ERROR(link_.Settle(reply.call, "no kernel: " + OneLine(problem, 300)));
    return std::nullopt;
  };
  if (reply.kind == LlmReply::Kind::kFailed) return settle(reply.detail);
  if (book_.Has(reply.call)) return settle("it was read before an interruption");
  proto::AnswerEntry answer;
  answer.set_call(reply.call);
  if (!answer.mutable_order()->ParseFromString(reply.context)) {
    return absl::DataLossError("a stored call is damaged");
  }
  LR_ASSIGN_OR_RETURN(proto::Kernel kernel, KernelIn(reply, answer));
  if (!answer.problem().empty()) {
    LR_RETURN_IF_ERROR(book_.Add(answer));
    return settle(answer.problem());
  }
  answer.set_candidate(view_.state.candidates().size() + 1);
  answer.set_fingerprint(CodeFingerprint(kernel.source()));
  LR_RETURN_IF_ERROR(book_.Add(answer));
  return ProposalOfAnswer(answer, std::move(kernel));
}

}  // namespace

std::unique_ptr<Emitter> MakeLlmEmitter(const SearchView& view) {
  if (view.llm == nullptr) return std::make_unique<AbsentModelEmitter>();
  return std::make_unique<LlmEmitter>(view);
}

}  // namespace landrace
