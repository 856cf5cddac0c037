#include "workers/opencl/platform.h"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <map>
#include <vector>

#include "workers/sandbox/pocl_cache.h"

namespace landrace {
namespace {

proto::Device DescribeOpenClDevice(const OpenClPlatform& api, cl_device_id device) {
  const auto text = [&](cl_device_info key) {
    return OpenClInfo<std::string>(api.clGetDeviceInfo, device, key);
  };
  const auto number = [&](cl_device_info key) {
    return OpenClInfo<int64_t>(api.clGetDeviceInfo, device, key);
  };
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);

  proto::Device info;
  info.set_target(proto::TARGET_OPENCL);
  info.set_name(text(CL_DEVICE_NAME));
  info.set_card(host.data());
  info.set_driver(text(CL_DRIVER_VERSION));
  info.set_is_cpu((number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0);
  info.set_sm_count(OpenClInfo<int32_t>(api.clGetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS));
  info.set_max_threads_per_block(static_cast<int32_t>(number(CL_DEVICE_MAX_WORK_GROUP_SIZE)));
  info.set_max_shared_per_block(number(CL_DEVICE_LOCAL_MEM_SIZE));
  info.set_shared_per_sm(number(CL_DEVICE_LOCAL_MEM_SIZE));
  info.set_max_cluster_size(1);
  info.set_l2_bytes(number(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE));
  info.set_memory_bytes(number(CL_DEVICE_GLOBAL_MEM_SIZE));
  info.set_max_allocation_bytes(number(CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  return info;
}

// Leaves the best device in `api`, and returns how many there are.
int ChooseOpenClDevice(OpenClPlatform& api, proto::TargetFacts* facts) {
  constexpr cl_uint kMost = 32;
  std::array<cl_platform_id, kMost> platforms{};
  cl_uint platform_count = 0;
  if (api.clGetPlatformIDs(kMost, platforms.data(), &platform_count) != CL_SUCCESS) return 0;
  const auto rank = [](const proto::Device& info) {
    return std::pair(!info.is_cpu(), info.sm_count());
  };
  int seen = 0;
  for (cl_uint p = 0; p < std::min(platform_count, kMost); ++p) {
    AddFact(facts, "platform",
            OpenClInfo<std::string>(api.clGetPlatformInfo, platforms[p], CL_PLATFORM_VERSION));
    std::array<cl_device_id, kMost> devices{};
    cl_uint count = 0;
    api.clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, kMost, devices.data(), &count);
    for (cl_uint d = 0; d < std::min(count, kMost); ++d, ++seen) {
      const proto::Device info = DescribeOpenClDevice(api, devices[d]);
      const bool fp64 =
          OpenClInfo<cl_ulong>(api.clGetDeviceInfo, devices[d], CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
      AddFact(facts, "fp64", fmt::format("{} on {}", fp64 ? "yes" : "no", info.name()));
      if (fp64 && (api.device == nullptr || rank(info) > rank(api.info))) {
        api.device = devices[d];
        api.info = info;
      }
    }
  }
  return seen;
}

// Makes every build in this process go through the store of PoCL's code.
void RouteBuildsThroughPoclStore(OpenClPlatform& api) {
  static const auto build = api.clBuildProgram;
  static const auto get_info = api.clGetProgramInfo;
  api.clBuildProgram = [](cl_program program, cl_uint count, const cl_device_id* devices,
                          const char* options, void (*notify)(cl_program, void*), void* data) {
    cl_int result = CL_SUCCESS;
    BuildWithPoclStore(OpenClInfo<std::string>(get_info, program, CL_PROGRAM_SOURCE) +
                           (options == nullptr ? "" : options),
                       [&] { result = build(program, count, devices, options, notify, data); });
    return result;
  };
}

absl::StatusOr<OpenClPlatform> OpenOpenClPlatform(proto::TargetFacts* facts) {
  auto opened = SharedLibrary::Open("libOpenCL.so.1");
  if (!opened.ok()) {
    return absl::NotFoundError("libOpenCL.so.1 was not found; install pocl-opencl-icd");
  }
  SharedLibrary& library = *opened;
  OpenClPlatform api;
  LR_OPENCL_FUNCTIONS(LR_BIND_FUNCTION)
  LR_RETURN_IF_ERROR(library.status());
  RouteBuildsThroughPoclStore(api);
  AddFact(facts, "loader", library.path());
  if (ChooseOpenClDevice(api, facts) == 0) {
    return absl::NotFoundError("the loader lists no device; install pocl-opencl-icd");
  }
  if (api.device == nullptr) {
    return absl::NotFoundError("no device has fp64, which checking a kernel needs");
  }
  cl_int error = CL_SUCCESS;
  api.context = api.clCreateContext(nullptr, 1, &api.device, nullptr, nullptr, &error);
  if (error != CL_SUCCESS) {
    return absl::NotFoundError(CheckOpenCl(error, "opening " + api.info.name()).message());
  }
  return api;
}

}  // namespace

const absl::StatusOr<OpenClPlatform>& TheOpenClPlatform(proto::TargetFacts* facts) {
  static auto* const found = new proto::TargetFacts;
  static const auto* const api = new absl::StatusOr<OpenClPlatform>(OpenOpenClPlatform(found));
  if (facts != nullptr) facts->MergeFrom(*found);
  return *api;
}

absl::Status CheckOpenCl(cl_int result, std::string_view action) {
  const auto failure = [&](absl::StatusCode code, std::string_view cause) {
    return absl::Status(code, fmt::format("{}: {} (OpenCL error {})", action, cause, result));
  };
  switch (result) {
    case CL_SUCCESS:
      return absl::OkStatus();
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
      return failure(absl::StatusCode::kResourceExhausted, "out of device memory");
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE:
    case CL_INVALID_GLOBAL_WORK_SIZE:
      return failure(absl::StatusCode::kFailedPrecondition,
                     "the kernel cannot run with this block or grid");
    case CL_INVALID_ARG_SIZE:
    case CL_INVALID_ARG_VALUE:
    case CL_INVALID_MEM_OBJECT:
      return failure(absl::StatusCode::kFailedPrecondition,
                     "an argument does not fit the kernel's parameter");
    default:
      return failure(absl::StatusCode::kAborted, "the device failed");
  }
}

}  // namespace landrace
