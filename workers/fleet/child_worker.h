// Worker processes that another process starts, each with one GPU.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "task/status.h"

namespace landrace {

struct WorkerLaunch {
  std::vector<std::string> command;  // A program's path and its arguments.
  std::optional<std::string> gpu;    // Its CUDA_VISIBLE_DEVICES.
  std::vector<std::string> hidden;   // Variables that it does not inherit.
};

// In a process group of its own, and with its output on standard error.
absl::StatusOr<pid_t> SpawnWorker(const WorkerLaunch& launch);
// Sends SIGTERM, and SIGKILL to those that have not ended in time. It passes over zeros.
void EndWorkers(const std::vector<pid_t>& processes, std::chrono::seconds patience);
// From waitpid's status: "signal 9".
std::string HowItEnded(int status);

// For each GPU that this process may use, the CUDA_VISIBLE_DEVICES that shows it alone. Empty
// unless there are several.
std::vector<std::string> SeveralGpus(proto::Target target);
// The same from that variable, if it is set, and the driver's count. Its entries stay opaque.
std::vector<std::string> SplitGpus(const std::optional<std::string>& visible, int count);

// Of the cores that this process may use, at least one.
int UsableCores();

}  // namespace landrace
