#include "workers/cuda/driver.h"

#include <fmt/format.h>

namespace landrace {
namespace {

absl::StatusOr<CudaDriver> OpenCudaDriver() {
  auto opened = SharedLibrary::Open("libcuda.so.1");
  // Where container runtimes mount it.
  if (!opened.ok()) opened = SharedLibrary::Open("/usr/local/nvidia/lib64/libcuda.so.1");
  if (!opened.ok()) return absl::NotFoundError("no NVIDIA driver: libcuda.so.1 was not found");
  SharedLibrary& library = *opened;
  CudaDriver api;
  LR_CUDA_FUNCTIONS(LR_BIND_FUNCTION)
  LR_RETURN_IF_ERROR(library.status());
  api.path = library.path();
  return api;
}

absl::StatusCode CodeOfCudaError(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return absl::StatusCode::kResourceExhausted;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_NOT_FOUND:
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
      return absl::StatusCode::kFailedPrecondition;
    default:
      return absl::StatusCode::kAborted;
  }
}

}  // namespace

absl::Status CudaDriver::Check(CUresult result, std::string_view action) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS) name = "unknown to the driver";
  if (cuGetErrorString(result, &text) != CUDA_SUCCESS) text = "error";
  return {CodeOfCudaError(result), fmt::format("{}: {} ({})", action, text, name)};
}

const absl::StatusOr<CudaDriver>& TheCudaDriver() {
  static const auto* const api = new absl::StatusOr<CudaDriver>(OpenCudaDriver());
  return *api;
}

}  // namespace landrace
