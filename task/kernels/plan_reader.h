// Reads the scratch, zero and launch sections of a kernel file's header. Mistakes are thrown.
#pragma once

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/kernels/kernel_source.h"
#include "task/sizes.h"
#include "task/task.h"

namespace landrace::front {

// `sizes` holds the dims, SM_COUNT and the params.
proto::LaunchPlan ReadLaunchPlan(const Yaml& header, const KernelSource& source, const Task& task,
                                 const proto::Device& device, const Sizes& sizes);

}  // namespace landrace::front
