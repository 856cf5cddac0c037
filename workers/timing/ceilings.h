// Measures the rates that no kernel on the device can beat.
#pragma once

#include "proto/device.pb.h"
#include "workers/oracle/own_kernels.h"

namespace landrace {

absl::StatusOr<proto::Ceilings> MeasureCeilings(const OwnKernels& own);

}  // namespace landrace
