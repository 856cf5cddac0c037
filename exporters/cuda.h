// Turns a launch plan into one CUDA source file with a host launcher, which nvcc compiles.
#pragma once

#include <string>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

// `device` is the one that the plan was resolved for. `remark` goes into the head comment.
absl::StatusOr<std::string> ExportCuda(const Task& task, const proto::LaunchPlan& plan,
                                       const proto::Device& device, const std::string& remark);

}  // namespace landrace
