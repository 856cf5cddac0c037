// The worker: takes leases from a coordinator, and reports what the device made of them.
#pragma once

#include <atomic>
#include <string>

#include "proto/device.pb.h"
#include "task/status.h"
#include "workers/deadlines.h"

namespace landrace {

struct AgentOptions {
  std::string address;  // HOST:PORT or unix:PATH.
  proto::Target target = proto::TARGET_UNSPECIFIED;
  int compilers = 0;             // Processes that compile; 0 fits the cores.
  double patience_seconds = 60;  // How long the coordinator may stay out of reach.
  Deadlines deadlines;
};

// Returns when the coordinator has finished, has refused this worker or stays out of reach, or
// soon after `stop` is set. The first and the last are OK. No child process outlives the call.
absl::Status RunAgent(const AgentOptions& options, const std::atomic<bool>& stop);

}  // namespace landrace
