// The kernel files that a task brings with it.
#pragma once

#include <optional>
#include <vector>

#include "proto/kernel.pb.h"
#include "task/task.h"

namespace landrace {

std::optional<proto::Kernel> ReferenceFor(const Task& task, proto::Target target);
std::vector<proto::Kernel> StartsFor(const Task& task, proto::Target target);
proto::KernelFile AsKernelFile(const proto::Kernel& kernel);

}  // namespace landrace
