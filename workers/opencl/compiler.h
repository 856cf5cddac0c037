// Compiles OpenCL C 1.2 with the device's own driver.
#pragma once

#include "workers/device/device.h"

namespace landrace {

// The binary's code is the source: a second build finds the first in the driver's cache.
absl::StatusOr<proto::Binary> CompileOpenCl(const proto::LaunchPlan& plan);

}  // namespace landrace
