#include "coordinator/thread_team.h"

#include <algorithm>

#include "workers/fleet/child_worker.h"

namespace landrace {

ThreadTeam::~ThreadTeam() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  begun_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadTeam::TakeSteps(std::unique_lock<std::mutex>& lock) {
  while (untaken_ > 0) {
    const size_t number = --untaken_;
    if (untaken_ > 0) begun_.notify_one();
    lock.unlock();
    (*step_)(number);
    lock.lock();
    if (--unfinished_ == 0) done_.notify_one();
  }
}

void ThreadTeam::ForEach(size_t count, const std::function<void(size_t)>& step) {
  static const size_t most_threads = std::min(UsableCores(), 16);
  while (threads_.size() + 1 < std::min(count, most_threads)) {
    threads_.emplace_back([this] {
      for (std::unique_lock lock(mutex_); !ending_; TakeSteps(lock)) {
        begun_.wait(lock, [&] { return untaken_ > 0 || ending_; });
      }
    });
  }
  std::unique_lock lock(mutex_);
  step_ = &step;
  untaken_ = unfinished_ = count;
  TakeSteps(lock);
  done_.wait(lock, [&] { return unfinished_ == 0; });
}

}  // namespace landrace
