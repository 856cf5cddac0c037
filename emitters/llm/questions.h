// Decides what to ask a model for next, and words the question.
#pragma once

#include <optional>

#include "emitters/calls/llm_link.h"
#include "emitters/emitter.h"
#include "emitters/llm/answer_book.h"
#include "prompts/builder.h"

namespace landrace {

class QuestionWriter {
 public:
  using Question = absl::StatusOr<std::optional<LlmQuestion>>;

  // `view` has a link.
  QuestionWriter(const SearchView& view, const PromptTexts& texts, const AnswerBook& book)
      : view_(view), texts_(texts), book_(book) {}

  // To write, edit or cross. Nothing if only edits are allowed, and the parent does not fit.
  Question Fresh(const proto::EvolvedPrompt& prompt, Rng& rng);
  // Nothing if what is to be mended does not fit.
  Question Repair(const proto::AnswerEntry& answer, const proto::EvolvedPrompt& prompt) const;

  // The kernel that an answer to this order starts from, with the headers that it may include. Its
  // source is empty if there is none.
  absl::StatusOr<proto::Kernel> StartOf(const proto::KernelOrder& order) const;

 private:
  PromptOrder Blank(const proto::EvolvedPrompt& prompt) const;
  absl::StatusOr<ShownKernel> Shown(int64_t id) const;
  std::vector<int64_t> OtherElites(int64_t parent, int island) const;
  std::string DrawArm(const proto::Candidate* parent, bool can_cross, Rng& rng) const;
  absl::Status AddContext(proto::KernelOrder& order, PromptOrder& words) const;
  bool KeepsProtectedText() const;
  std::optional<LlmQuestion> Worded(const proto::KernelOrder& order, PromptOrder& words) const;

  const SearchView& view_;
  const PromptTexts& texts_;
  const AnswerBook& book_;
  size_t turn_ = 0;
};

}  // namespace landrace
