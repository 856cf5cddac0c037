// Reads kernel files, and resolves them into launch plans. docs/kernel-files.md gives the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

// The extension, .cu or .cl, gives the target.
absl::StatusOr<proto::Kernel> LoadKernel(const std::filesystem::path& file);

// A mistake in the header gives InvalidArgument, as "FILE:LINE: cause", with the nearest valid
// name. A broken `require`, or a launch beyond the device's limits, gives FailedPrecondition.
absl::StatusOr<proto::LaunchPlan> ResolveKernel(const proto::Kernel& kernel, const Task& task,
                                                const proto::Device& device);

}  // namespace landrace
