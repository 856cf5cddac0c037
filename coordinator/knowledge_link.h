// Ties a run to its knowledge base. No trouble with that ever stops the run: it gives a warning.
#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "archive/store.h"
#include "knowledge/advice.h"
#include "knowledge/folder.h"

namespace landrace {

class LlmLink;

// For the campaign's thread. A thread of its own writes the lessons.
class KnowledgeLink final : public Advisor {
 public:
  using Warn = std::function<void(const std::string&)>;

  // Null if the run has no knowledge base, or it cannot be used. The store outlives the link.
  static std::unique_ptr<KnowledgeLink> Open(const Store& store, Warn warn);
  KnowledgeLink(const Store& store, RunNote note, Warn warn);
  // Unless Finish has succeeded, the run's note stays, as it does when the process is killed.
  ~KnowledgeLink() override;

  // For a bound task. The first call begins to read its advice in the background. Once it is true,
  // the task's advisor does not wait.
  bool AdviceReady(int task);
  // It lasts until EndTask.
  Advisor& AdvisorFor(int task);
  // The task's search is over, or is set aside: hands over the rest of its results.
  void EndTask(int task);
  // Called often, and once more after the last reply. It asks for reflections, and takes them in.
  absl::Status Reflect(LlmLink& llm);
  // Whether the writer has tried all that it was handed, so that Finish will be quick.
  bool Idle();

  // The next search begins, and gets advice of its own.
  void BeginTask();
  const Advice& Advise(const Task& task, const proto::Device& device) override;
  // Hands the task's results so far to the writer.
  void Post(int task);
  // Called often during a search, and posts now and then.
  void Tend(int task);
  // Waits this long for the lock, to write what is left.
  void Finish(std::chrono::milliseconds patience);

 private:
  using Outbox = std::map<int, TaskState>;

  void WriteInBackground();
  absl::Status Write(Outbox& outbox, std::chrono::milliseconds patience) const;
  void StopWriter();

  const Store& store_;
  const proto::Settings settings_;
  const RunNote note_;
  const Warn warn_;
  std::optional<Advice> advice_;
  std::chrono::steady_clock::time_point began_, next_post_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Outbox outbox_;
  bool due_ = true;  // The writer has something to try.
  bool writing_ = false;
  bool stopping_ = false;
  std::thread writer_;
};

}  // namespace landrace
