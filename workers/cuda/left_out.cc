// Stands in for the CUDA target in a build that had no toolkit.
#include "workers/cuda/compiler.h"
#include "workers/cuda/device.h"

namespace landrace {

absl::StatusOr<int> FindNvrtc(proto::TargetFacts* /*facts*/) {
  return absl::NotFoundError(
      "this build leaves CUDA out; install the CUDA toolkit and build again");
}

absl::StatusOr<proto::Binary> CompileCuda(const proto::LaunchPlan& /*plan*/,
                                          int /*compute_capability*/) {
  return FindNvrtc(nullptr).status();
}

absl::StatusOr<std::unique_ptr<Device>> OpenCudaDevice(proto::TargetFacts* facts) {
  return FindNvrtc(facts).status();
}

}  // namespace landrace
