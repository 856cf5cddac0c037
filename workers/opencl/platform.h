// The OpenCL loader's functions, opened at run time, and the device that this process uses.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "workers/device/device.h"
#include "workers/device/shared_library.h"

#define LR_OPENCL_FUNCTIONS(X)    \
  X(clGetPlatformIDs)             \
  X(clGetPlatformInfo)            \
  X(clGetDeviceIDs)               \
  X(clGetDeviceInfo)              \
  X(clCreateContext)              \
  X(clCreateCommandQueue)         \
  X(clReleaseCommandQueue)        \
  X(clCreateBuffer)               \
  X(clCreateSubBuffer)            \
  X(clReleaseMemObject)           \
  X(clCreateProgramWithSource)    \
  X(clBuildProgram)               \
  X(clGetProgramInfo)             \
  X(clGetProgramBuildInfo)        \
  X(clReleaseProgram)             \
  X(clCreateKernel)               \
  X(clGetKernelInfo)              \
  X(clGetKernelArgInfo)           \
  X(clGetKernelWorkGroupInfo)     \
  X(clSetKernelArg)               \
  X(clReleaseKernel)              \
  X(clEnqueueNDRangeKernel)       \
  X(clEnqueueFillBuffer)          \
  X(clEnqueueCopyBuffer)          \
  X(clEnqueueReadBuffer)          \
  X(clEnqueueWriteBuffer)         \
  X(clEnqueueBarrierWithWaitList) \
  X(clCreateUserEvent)            \
  X(clSetUserEventStatus)         \
  X(clGetEventProfilingInfo)      \
  X(clReleaseEvent)               \
  X(clFinish)

namespace landrace {

struct OpenClPlatform {
  LR_OPENCL_FUNCTIONS(LR_DECLARE_FUNCTION)
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  proto::Device info;
};

// The best device that has fp64, which the oracle needs: GPUs first, then the most compute units.
const absl::StatusOr<OpenClPlatform>& TheOpenClPlatform(proto::TargetFacts* facts = nullptr);

// Gives the codes of workers/device/device.h. `action` is what failed: "launching `softmax`".
absl::Status CheckOpenCl(cl_int result, std::string_view action);

// Owns an object, given its release function.
template <typename Handle>
using OpenClOwner = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

// Calls one of the clGet...Info functions, whose last three arguments are always the same.
template <typename Value, typename Getter, typename... Keys>
Value OpenClInfo(Getter get, Keys... keys) {
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    size_t size = 0;
    if (get(keys..., 0, nullptr, &size) != CL_SUCCESS) return value;
    value.resize(size);
    get(keys..., size, value.data(), nullptr);
    value.erase(value.find_last_not_of(std::string_view("\n \0", 3)) + 1);
  } else {
    get(keys..., sizeof(value), &value, nullptr);
  }
  return value;
}

}  // namespace landrace
