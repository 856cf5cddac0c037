// The CUDA driver's functions, opened at run time.
#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

#include "workers/device/shared_library.h"

#define LR_CUDA_FUNCTIONS(X)                     \
  X(cuInit)                                      \
  X(cuDriverGetVersion)                          \
  X(cuGetErrorName)                              \
  X(cuGetErrorString)                            \
  X(cuDeviceGet)                                 \
  X(cuDeviceGetName)                             \
  X(cuDeviceGetUuid)                             \
  X(cuDeviceGetAttribute)                        \
  X(cuDeviceTotalMem)                            \
  X(cuDevicePrimaryCtxRetain)                    \
  X(cuCtxSetCurrent)                             \
  X(cuStreamCreate)                              \
  X(cuStreamDestroy)                             \
  X(cuStreamSynchronize)                         \
  X(cuEventCreate)                               \
  X(cuEventDestroy)                              \
  X(cuEventRecord)                               \
  X(cuEventElapsedTime)                          \
  X(cuMemGetInfo)                                \
  X(cuMemAlloc)                                  \
  X(cuMemFree)                                   \
  X(cuMemHostAlloc)                              \
  X(cuMemFreeHost)                               \
  X(cuMemHostGetDevicePointer)                   \
  X(cuMemsetD8Async)                             \
  X(cuMemsetD32Async)                            \
  X(cuMemcpyHtoDAsync)                           \
  X(cuMemcpyDtoHAsync)                           \
  X(cuMemcpyDtoDAsync)                           \
  X(cuModuleLoadData)                            \
  X(cuModuleUnload)                              \
  X(cuModuleGetFunction)                         \
  X(cuFuncGetAttribute)                          \
  X(cuFuncSetAttribute)                          \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuCtxResetPersistingL2Cache)                 \
  X(cuLaunchKernelEx)

namespace landrace {

struct CudaDriver {
  LR_CUDA_FUNCTIONS(LR_DECLARE_FUNCTION)
  std::string path;

  // Gives the codes of workers/device/device.h. `action` is what failed: "launching `softmax`".
  absl::Status Check(CUresult result, std::string_view action) const;
};

const absl::StatusOr<CudaDriver>& TheCudaDriver();

// The driver, with the context and stream that all work goes to.
struct CudaSession {
  const CudaDriver* driver = nullptr;
  CUcontext context = nullptr;
  CUstream stream = nullptr;

  // Each call goes through here, since the current context belongs to the thread.
  const CudaDriver* operator->() const {
    driver->cuCtxSetCurrent(context);
    return driver;
  }
  absl::Status Check(CUresult result, std::string_view action) const {
    return driver->Check(result, action);
  }
};

// A kernel's fault comes to light at whichever call is next.
constexpr std::string_view kRunningOnCuda = "running on the device";

}  // namespace landrace
