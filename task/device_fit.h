// A first test of whether a device has room for a task, which needs no worker.
#pragma once

#include "task/status.h"
#include "task/task.h"

namespace landrace {

// FailedPrecondition says what the inputs and outputs need and what there is, also at the top of a
// run-time dim's range. Checking a kernel needs more, which the worker counts.
absl::Status CheckFitsDevice(const Task& task, const proto::Device& device);

}  // namespace landrace
