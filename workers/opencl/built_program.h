// An OpenCL program and its kernels.
#pragma once

#include <string>

#include "workers/opencl/platform.h"

namespace landrace {

// The translation unit, after a comment that carries the plan's options to each later build.
std::string OpenClSource(const OpenClPlatform& api, const proto::LaunchPlan& plan);

// `source` is from OpenClSource. InvalidArgument holds the compiler's log.
absl::StatusOr<OpenClOwner<cl_program>> BuildOpenClProgram(const OpenClPlatform& api,
                                                           const std::string& source);
absl::StatusOr<OpenClOwner<cl_kernel>> FindOpenClKernel(const OpenClPlatform& api,
                                                        cl_program program,
                                                        const std::string& name);

}  // namespace landrace
