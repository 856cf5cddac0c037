#include "workers/targets/targets.h"

#include "workers/cuda/compiler.h"
#include "workers/cuda/device.h"
#include "workers/opencl/compiler.h"
#include "workers/opencl/device.h"

namespace landrace {

absl::StatusOr<std::unique_ptr<Device>> OpenDevice(proto::Target target,
                                                   proto::TargetFacts* facts) {
  return target == proto::TARGET_CUDA ? OpenCudaDevice(facts) : OpenOpenClDevice(facts);
}

absl::StatusOr<proto::Binary> Compile(const proto::LaunchPlan& plan, int compute_capability) {
  return plan.target() == proto::TARGET_CUDA ? CompileCuda(plan, compute_capability)
                                             : CompileOpenCl(plan);
}

}  // namespace landrace
