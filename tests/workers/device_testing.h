// Runs kernels inside a test's own process. Every function is safe to call from several threads.
#pragma once

#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/interpreter.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

// Null if this machine has no such device.
const proto::Device* TestDevice(proto::Target target);

// Takes one tensor for each of Task::inputs, scalars included, and gives one for each of
// Task::outputs. Outputs and scratch start as NaN. Fails if the kernel writes outside a tensor, or
// to an input that it does not update.
absl::StatusOr<std::vector<HostTensor>> RunKernel(const Task& task, const proto::Kernel& kernel,
                                                  const std::vector<HostTensor>& inputs);

// Needs no GPU. NotFound where NVRTC is absent or left out.
absl::Status CompileForCuda(const proto::LaunchPlan& plan, int compute_capability);

}  // namespace landrace
