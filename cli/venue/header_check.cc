#include "cli/venue/header_check.h"

#include "task/kernels/kernel_file.h"
#include "workers/local.h"

namespace landrace {

absl::Status RefuseMistakenHeader(const proto::Kernel& kernel, const Task& task) {
  LR_ASSIGN_OR_RETURN(const proto::Device device, FindDevice(kernel.target()));
  const absl::Status status = ResolveKernel(kernel, task, device).status();
  return absl::IsInvalidArgument(status) ? status : absl::OkStatus();
}

}  // namespace landrace
