#include "workers/device.h"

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

void AddFact(proto::TargetFacts* facts, const std::string& name, const std::string& value) {
  if (facts == nullptr) return;
  proto::TargetFacts::Fact* fact = facts->add_facts();
  fact->set_name(name);
  fact->set_value(value);
}

}  // namespace landrace
