#include "bench/knowledge/job_queue.h"

namespace landrace {

JobQueue::JobQueue(int threads) {
  for (int k = 0; k < threads; ++k) {
    threads_.emplace_back([this] {
      while (const std::function<void()> job = Take()) job();
    });
  }
}

JobQueue::~JobQueue() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void JobQueue::Post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  changed_.notify_one();
}

std::function<void()> JobQueue::Take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return !jobs_.empty() || ending_; });
  if (jobs_.empty()) return nullptr;
  std::function<void()> job = std::move(jobs_.front());
  jobs_.pop_front();
  return job;
}

}  // namespace landrace
