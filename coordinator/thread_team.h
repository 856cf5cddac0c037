// Spreads a loop's steps over the cores, for one caller at a time.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace landrace {

class ThreadTeam {
 public:
  ThreadTeam() = default;
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  // Returns once `step` has run for each number below `count`. The caller takes part, and other
  // threads start only when they are first needed.
  void ForEach(size_t count, const std::function<void(size_t)>& step);

 private:
  void TakeSteps(std::unique_lock<std::mutex>& lock);

  std::vector<std::thread> threads_;
  std::mutex mutex_;  // Guards those below.
  std::condition_variable begun_;
  std::condition_variable done_;
  const std::function<void(size_t)>* step_ = nullptr;
  size_t untaken_ = 0;
  size_t unfinished_ = 0;
  bool ending_ = false;
};

}  // namespace landrace
