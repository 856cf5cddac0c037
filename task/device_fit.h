// Tests of whether a device has room for a task, which need no worker.
#pragma once

#include <functional>
#include <string>

#include "proto/device.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

std::string FormatBytes(int64_t bytes);  // "6.44 GB"

// FailedPrecondition says what the inputs and outputs need and what there is, also at the top of a
// run-time dim's range. Checking a kernel needs more, which the worker counts.
absl::Status CheckFitsDevice(const Task& task, const proto::Device& device);

// The same for the task at the top of its range alone, if it has one. `shortfall` says what that
// needs and what there is, or is empty if it fits.
absl::Status CheckTopOfRange(const Task& task,
                             const std::function<std::string(const Task&)>& shortfall);

// The same for the largest result of an operation, as the plain program stores each.
absl::Status CheckIntermediatesFit(const Task& task, const proto::Device& device);

}  // namespace landrace
