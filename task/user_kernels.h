// The kernel files that a task brings with it.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

std::string_view TargetLabel(proto::Target target);  // "CUDA", "OpenCL"
// By a kernel file's extension.
proto::Target TargetOfFile(std::string_view name);

// FailedPrecondition if the task's truth is a kernel, and it has none for this target.
absl::Status CheckReferenceFor(const Task& task, proto::Target target);
std::optional<proto::Kernel> ReferenceFor(const Task& task, proto::Target target);
std::vector<proto::Kernel> StartsFor(const Task& task, proto::Target target);
proto::KernelFile AsKernelFile(const proto::Kernel& kernel);

}  // namespace landrace
