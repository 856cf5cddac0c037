// A run's evolving prompts, as a pure fold over its journal "prompts". All tasks share them.
#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <vector>

#include "archive/draw.h"
#include "proto/prompts.pb.h"
#include "task/status.h"

namespace landrace {

class Store;

constexpr const char* kPromptJournal = "prompts";

class PromptPool {
 public:
  static constexpr int kCapacity = 16;

  // Takes in the entries that it has not seen.
  absl::Status CatchUp(const Store& store);
  // A prompt gets the next id. One beyond the capacity retires the worst of the others, and one
  // from the texts retires them all.
  void Apply(const proto::PromptEntry& entry);

  // By id, with the retired ones.
  const std::vector<proto::EvolvedPrompt>& prompts() const { return prompts_; }
  const proto::EvolvedPrompt* Find(int64_t id) const;
  const proto::EvolvedPrompt* WithSections(const proto::PromptSections& sections) const;
  // Of those that are not retired; null while there is none. Choose is Thompson sampling.
  const proto::EvolvedPrompt* Best() const;
  const proto::EvolvedPrompt* Choose(Rng& rng) const;
  // The gain that is expected of its next child.
  double Expected(const proto::EvolvedPrompt& prompt) const;

  bool HasTaken(int64_t call) const { return calls_.contains(call); }
  int64_t children() const { return children_; }
  // The latest few, oldest first.
  const std::deque<proto::PromptEntry::Child>& recent() const { return recent_; }
  // Without their prompts' sections.
  const std::vector<proto::PromptEntry::Round>& rounds() const { return rounds_; }

 private:
  void Add(proto::EvolvedPrompt prompt);
  void Score(const proto::PromptEntry::Child& child);

  // Sums in which older children count for less, as gains shrink while a search goes on.
  struct Evidence {
    double children = 0;
    double gain = 0;
  };

  size_t seen_ = 0;
  std::vector<proto::EvolvedPrompt> prompts_;
  std::vector<Evidence> evidence_;  // For each prompt.
  Evidence overall_;
  int64_t children_ = 0;
  std::set<int64_t> calls_;
  std::deque<proto::PromptEntry::Child> recent_;
  std::vector<proto::PromptEntry::Round> rounds_;
};

// What a child is worth to its prompt. `fitness` is 0 for a failure.
double PromptGain(double fitness, double parent_fitness, bool parent_is_baseline = false);

}  // namespace landrace
