// The device of this machine, for commands that need no coordinator.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "proto/device.pb.h"
#include "proto/evaluation.pb.h"
#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

struct TargetReport {
  proto::Target target = proto::TARGET_UNSPECIFIED;
  // Libraries, versions and folders, as far as they were found: {"NVRTC", "13.0 (PATH)"}.
  std::vector<std::pair<std::string, std::string>> facts;
  absl::StatusOr<proto::Device> device;  // Without its ceilings; or why the target is of no use.
};

// What this machine offers each target, CUDA first.
std::vector<TargetReport> DiagnoseTargets();

// The best device of `target`, or with TARGET_UNSPECIFIED the best of all, without its ceilings.
// NotFound says what was tried, and why each failed.
absl::StatusOr<proto::Device> FindDevice(proto::Target target);

// Evaluates one kernel with PURPOSE_CONFIRM and no coordinator. Whatever the kernel does is a
// verdict; an error means that the device or the task is at fault.
absl::StatusOr<proto::Result> CheckKernel(const Task& task, const proto::Kernel& kernel,
                                          uint64_t seed);

}  // namespace landrace
