// What a runner does under compute-sanitizer or Nsight Compute.
#pragma once

#include "workers/oracle/own_kernels.h"

namespace landrace {

// Runs the plan once on the first family's inputs. Each tensor is an allocation of its own, of just
// its size, so that a tool sees any access beyond it. Nothing is checked.
absl::Status RunPlanOnce(const OwnKernels& kernels, const proto::SingleRun& run);

}  // namespace landrace
