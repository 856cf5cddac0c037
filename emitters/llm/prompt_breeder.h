// One task's part in the evolution of the run's prompts.
#pragma once

#include "emitters/emitter.h"
#include "prompts/pool.h"
#include "prompts/texts.h"

namespace landrace {

struct LlmReply;

class PromptBreeder {
 public:
  // `view` has a link.
  PromptBreeder(const SearchView& view, const PromptTexts& texts) : view_(view), texts_(texts) {}

  // The prompt for the next call. The first time, it seeds the pool.
  absl::StatusOr<proto::EvolvedPrompt> Choose(Rng& rng);
  // A repair keeps the prompt of the answer that it mends.
  absl::StatusOr<proto::EvolvedPrompt> Recall(int64_t id, Rng& rng);

  bool HasScored(int64_t call) const { return pool_.HasTaken(call); }
  absl::Status Score(const proto::PromptEntry::Child& child);

  // Takes in an answer to the meta-prompt, whichever task asked. Or asks, if that is due.
  absl::Status Evolve(bool may_ask);

 private:
  const proto::LlmSettings& settings() const;
  absl::Status Log(const proto::PromptEntry& entry);
  absl::Status Seed();
  absl::Status SeedFromKnowledge();
  absl::Status EndRound(const LlmReply& reply);
  absl::Status BeginRound();

  const SearchView& view_;
  const PromptTexts& texts_;
  PromptPool pool_;
  int64_t root_ = 0;  // The latest prompt from the texts; 0 until the pool is seeded.
};

}  // namespace landrace
