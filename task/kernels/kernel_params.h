// A kernel file's params, as a space to search.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

struct KernelParam {
  std::string name;
  std::vector<int64_t> values;  // As the header lists them, so the first is the default.
};

struct KernelParams {
  std::vector<KernelParam> params;  // In the header's order.
  // Whether ResolveKernel would accept these values, one for each param. It takes microseconds, and
  // stays valid after the arguments of ReadKernelParams are gone.
  std::function<bool(const std::vector<int64_t>&)> allows;
  // The work that `allows` has done so far, in steps of about 0.1 microseconds.
  std::function<int64_t()> effort;
};

// Gives the mistakes of ResolveKernel that do not depend on the params' values.
absl::StatusOr<KernelParams> ReadKernelParams(const proto::Kernel& kernel, const Task& task,
                                              const proto::Device& device);

// The kernel's source with its `params` as the header's defaults. The code keeps its line numbers.
absl::StatusOr<std::string> SourceWithDefaults(const proto::Kernel& kernel);

}  // namespace landrace
