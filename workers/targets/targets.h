// The way to each target's device and compiler.
#pragma once

#include <memory>

#include "workers/device/device.h"

namespace landrace {

// The target's best device. What is learnt on the way goes into `facts`, even on failure.
absl::StatusOr<std::unique_ptr<Device>> OpenDevice(proto::Target target,
                                                   proto::TargetFacts* facts = nullptr);

// Compiles the plan's translation unit, and finds its launches' kernels. Safe from any thread.
// CUDA needs no GPU for this; OpenCL compiles for the device that OpenDevice gives.
absl::StatusOr<proto::Binary> Compile(const proto::LaunchPlan& plan, int compute_capability);

}  // namespace landrace
