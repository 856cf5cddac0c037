// The raw facts about a kernel that the archive derives its cell from.
#pragma once

#include "proto/evaluation.pb.h"
#include "task/task.h"
#include "workers/device/loaded_plan.h"

namespace landrace {

// Adds what the plan and the loaded code say to what the compiler's output said.
proto::Features KernelFeatures(const Task& task, const LoadedPlan& program,
                               const proto::Features& of_code);

// A profile with the occupancy and the waves of the launch that has most threads.
proto::Profile KernelOccupancy(const proto::Device& device, const LoadedPlan& program);

}  // namespace landrace
