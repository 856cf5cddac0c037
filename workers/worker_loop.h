// The worker: takes leases from a coordinator, and reports what the device made of them.
#pragma once

#include <atomic>

#include "proto/device.pb.h"
#include "task/status.h"
#include "workers/deadlines.h"
#include "workers/fleet/access.h"

namespace landrace {

// More than this only wait for the device.
constexpr int kMostCompilers = 32;

struct WorkerLoopOptions {
  Route route;
  proto::Target target = proto::TARGET_UNSPECIFIED;
  int compilers = 0;             // Processes that compile; 0 fits the cores.
  double patience_seconds = 60;  // How long the coordinator may stay out of reach.
  double drain_seconds = 0;      // After `stop`, for the kernel on the device.
  bool local = false;            // The coordinator has started this worker.
  Deadlines deadlines;
};

// Returns when the coordinator has finished, has refused this worker or stays out of reach, or
// once it has drained after `stop` is set: it reports what it has measured, and hands back the
// rest. The first and the last are OK. No child process outlives the call.
absl::Status RunWorkerLoop(const WorkerLoopOptions& options, const std::atomic<bool>& stop);

}  // namespace landrace
