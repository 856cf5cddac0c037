// Ties a run to its knowledge base. No trouble with that ever stops the run: it gives a warning.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "archive/store.h"
#include "knowledge/advice.h"

namespace landrace {

class LlmLink;

// For the campaign's thread, and for any number of tasks at once. Other threads read and write.
class KnowledgeLink {
 public:
  using Warn = std::function<void(const std::string&)>;

  // Null if the run has no knowledge base, or it cannot be used. The store outlives the link.
  static std::unique_ptr<KnowledgeLink> Open(const Store& store, Warn warn);
  // Unless Finish has succeeded, the run's note stays, as it does when the process is killed.
  virtual ~KnowledgeLink() = default;

  // For a bound task. The first call begins to read its advice in the background. Once it is true,
  // the task's advisor does not wait.
  virtual bool AdviceReady(int task) = 0;
  // It lasts until EndTask.
  virtual Advisor& AdvisorFor(int task) = 0;
  // Called often during a search. It hands over what is new, now and then.
  virtual void Tend(int task) = 0;
  // The task's search is over, or is set aside: hands over the rest of its results.
  virtual void EndTask(int task) = 0;
  // Called often, and once more after the last reply. It asks for reflections, and takes them in.
  virtual absl::Status Reflect(LlmLink& llm) = 0;
  // Whether the writer has tried all that it was handed, so that Finish will be quick.
  virtual bool Idle() = 0;
  // Waits this long for the lock, to write what is left.
  virtual void Finish(std::chrono::milliseconds patience) = 0;
};

}  // namespace landrace
