// Measures the rates that no kernel on the device can beat.
#pragma once

#include "proto/device.pb.h"
#include "workers/oracle/own_kernels.h"

namespace landrace {

proto::LaunchPlan CeilingsPlan(const proto::Device& device);
// `binary` is that plan's.
absl::StatusOr<proto::Ceilings> MeasureCeilings(const OwnKernels& own, const proto::Binary& binary);

}  // namespace landrace
