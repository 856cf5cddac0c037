// The best OpenCL device of this machine.
#pragma once

#include "workers/device/device.h"

namespace landrace {

absl::StatusOr<std::unique_ptr<Device>> OpenOpenClDevice(proto::TargetFacts* facts);

}  // namespace landrace
