// Decides when a run reflects, and carries each reflection from its question to its edits.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "archive/store.h"
#include "knowledge/review.h"

namespace landrace {

class LlmLink;
struct LlmReply;

class Reflector {
 public:
  // Has a task reviewed in the background, and gives the review once it is ready.
  struct Reviews {
    std::function<void(int task)> order;
    std::function<std::optional<KnowledgeReview>()> take;
  };

  Reflector(const Store& store, Reviews reviews);

  // Counts the task's new results of kernels that a model wrote.
  void Watch(int task);
  // True if it has logged edits.
  absl::StatusOr<bool> Tend(LlmLink& llm);

 private:
  absl::Status CatchUp(LlmLink& llm);
  absl::Status Ask(LlmLink& llm);
  absl::StatusOr<bool> TakeIn(LlmLink& llm, const LlmReply& reply);

  const Store& store_;
  const Reviews reviews_;
  bool caught_up_ = false;
  std::map<int, int64_t> watched_;   // For each task, the last candidate that was looked at.
  std::map<uint64_t, int> results_;  // By event: the task of each result since the last reflection.
  uint64_t reflected_up_to_ = 0;     // An event.
  int reviewed_task_ = -1;
  std::optional<KnowledgeReview> review_;
  std::set<int> awaited_tasks_;
  std::set<int64_t> logged_calls_;
};

}  // namespace landrace
