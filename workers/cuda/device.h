// The first visible CUDA device, through the driver API.
#pragma once

#include "workers/device/device.h"

namespace landrace {

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(proto::TargetFacts* facts);

}  // namespace landrace
