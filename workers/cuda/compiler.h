// NVRTC, from the CUDA toolkit of the running host.
#pragma once

#include "workers/device/device.h"

namespace landrace {

// The major version of NVRTC, or NotFound.
absl::StatusOr<int> FindNvrtc(proto::TargetFacts* facts);

absl::StatusOr<proto::Binary> CompileCuda(const proto::LaunchPlan& plan, int compute_capability);

}  // namespace landrace
