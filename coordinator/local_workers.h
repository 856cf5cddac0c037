// The worker processes that a run starts on its own machine.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "task/status.h"
#include "workers/fleet/child_worker.h"

namespace landrace {

// Use it from one thread that lasts as long as the process: a worker ends when that thread does.
class LocalWorkers {
 public:
  explicit LocalWorkers(std::vector<WorkerLaunch> launches);
  LocalWorkers(const LocalWorkers&) = delete;
  LocalWorkers& operator=(const LocalWorkers&) = delete;
  // Asks the workers to stop, and kills those that have not within a few seconds.
  ~LocalWorkers();

  // Starts those that are not running. Fails once they have ended too often with no `progress`,
  // which is any count that grows as results arrive.
  absl::Status Tend(uint64_t progress);

 private:
  std::vector<WorkerLaunch> launches_;
  std::vector<pid_t> processes_;  // 0 where none is running.
  uint64_t progress_ = 0;
  int fruitless_ends_ = 0;
};

}  // namespace landrace
