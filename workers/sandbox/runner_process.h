// One landrace-runner in its sandbox, started when it is needed and replaced when it fails.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "proto/runner.pb.h"
#include "task/status.h"
#include "workers/sandbox/confined_process.h"

namespace landrace {

// Asked many times a second while a call waits.
using ShouldStop = std::function<bool()>;

class RunnerProcess {
 public:
  explicit RunnerProcess(SandboxOptions options = {}) : options_(std::move(options)) {}

  // Starts the process if there is none; Unavailable if that fails. The process is gone after
  // DeadlineExceeded, Cancelled, Aborted (it died), and a reply that says that it is spent. An
  // error in a reply becomes the status. Time spent paused does not count. One call at a time.
  absl::StatusOr<proto::RunnerReply> Call(proto::RunnerRequest request, double deadline_seconds,
                                          const ShouldStop& stop);
  // Whether the next call will reach the process that answered the last.
  bool Alive();
  // Safe from any thread. A call that begins while it is paused waits.
  void SetPaused(bool paused);
  // Returns once the process, and all that it left, is gone.
  void End();

  // For the next process.
  SandboxOptions& options() { return options_; }
  // Of the last process.
  const proto::Guards& guards() const { return guards_; }
  // A user's kernel has run in the last process. On a CPU it may now be that kernel's to command.
  bool tainted() const { return tainted_; }

 private:
  absl::Status Start();
  absl::Status Exchange(const proto::RunnerRequest& request, proto::RunnerReply& reply,
                        double deadline_seconds, const ShouldStop& stop);
  bool RunIsOverdue() const;
  absl::Status Obituary();

  SandboxOptions options_;
  std::mutex mutex_;  // For SetPaused, against the replacing of the process.
  std::unique_ptr<ConfinedProcess> process_;
  std::atomic<bool> paused_ = false;
  Descriptor socket_;
  Descriptor deadline_file_;
  proto::Guards guards_;
  bool tainted_ = false;
};

}  // namespace landrace
