// Threads that do jobs in the order in which they were posted.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace landrace {

// Safe from any thread.
class JobQueue {
 public:
  explicit JobQueue(int threads);
  // Waits until every job is done.
  ~JobQueue();

  void Post(std::function<void()> job);

 private:
  // Null once the queue is empty and ending.
  std::function<void()> Take();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  bool ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace landrace
