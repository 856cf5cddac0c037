// One landrace-runner, started when it is needed and replaced when it fails.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <mutex>

#include "proto/runner.pb.h"
#include "task/status.h"

namespace landrace {

// Asked many times a second while a call waits.
using ShouldStop = std::function<bool()>;

class RunnerProcess {
 public:
  RunnerProcess() = default;
  RunnerProcess(const RunnerProcess&) = delete;
  ~RunnerProcess() { End(); }

  // Starts the process if there is none; Unavailable if that fails. The process is gone after
  // DeadlineExceeded, Cancelled, Aborted (it died), and a reply that says that it is spent. An
  // error in a reply becomes the status. Time spent paused does not count. One call at a time.
  absl::StatusOr<proto::RunnerReply> Call(const proto::RunnerRequest& request,
                                          double deadline_seconds, const ShouldStop& stop);
  // Whether the next call will reach the process that answered the last.
  bool Alive();
  // Safe from any thread. A call that begins while it is paused waits.
  void SetPaused(bool paused);

 private:
  absl::Status Start();
  absl::Status AwaitReply(double deadline_seconds, const ShouldStop& stop);
  absl::Status Obituary();
  int End();  // Gives the wait status.

  std::mutex mutex_;  // Keeps a signal from going to a process id that has been given up.
  pid_t pid_ = 0;
  std::atomic<bool> paused_ = false;
  int socket_ = -1;
  int log_ = -1;  // Its standard error.
};

}  // namespace landrace
