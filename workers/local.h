// The device of this machine, for commands that need no coordinator.
#pragma once

#include <cstdint>

#include "proto/device.pb.h"
#include "proto/evaluation.pb.h"
#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

// The best device of `target`, or with TARGET_UNSPECIFIED the best of all, without its ceilings.
// NotFound says what was tried, and why each failed.
absl::StatusOr<proto::Device> FindDevice(proto::Target target);

// Evaluates one kernel with PURPOSE_CONFIRM and no coordinator. Whatever the kernel does is a
// verdict; an error means that the device or the task is at fault.
absl::StatusOr<proto::Result> CheckKernel(const Task& task, const proto::Kernel& kernel,
                                          uint64_t seed);

}  // namespace landrace
