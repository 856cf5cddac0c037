// The thread that reads advice for a run's tasks. A view of the records can take tens of megabytes
// and a replay of the writer's log, so all tasks that wait share one.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "coordinator/knowledge_writer.h"
#include "knowledge/advice.h"

namespace landrace {

// Safe from any thread.
class AdviceReader {
 public:
  // The writer outlives it.
  AdviceReader(std::filesystem::path folder, KnowledgeWriter& writer);
  // What is not read by then never is.
  ~AdviceReader();

  // It first gives the writer this long to write all that it has.
  std::future<absl::StatusOr<Advice>> Read(const TaskState& state,
                                           std::chrono::milliseconds patience);

 private:
  struct Order {
    proto::Task task;
    proto::Device device;
    std::chrono::steady_clock::time_point latest;
    std::promise<absl::StatusOr<Advice>> advice;
  };

  void ReadInBackground();
  // Waits until some are due. None means that it is stopping.
  std::list<Order> TakeDue();

  const std::filesystem::path folder_;
  KnowledgeWriter& writer_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;  // Guards the orders.
  std::condition_variable changed_;
  std::list<Order> orders_;
  std::thread thread_;
};

}  // namespace landrace
