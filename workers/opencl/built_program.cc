#include "workers/opencl/built_program.h"

#include <fmt/format.h>

namespace landrace {

absl::StatusOr<OpenClOwner<cl_program>> BuildOpenClProgram(const OpenClPlatform& api,
                                                           const std::string& source) {
  const char* text = source.c_str();
  cl_int error = CL_SUCCESS;
  OpenClOwner<cl_program> program(
      api.clCreateProgramWithSource(api.context, 1, &text, nullptr, &error), api.clReleaseProgram);
  LR_RETURN_IF_ERROR(CheckOpenCl(error, "creating a program"));
  error = api.clBuildProgram(program.get(), 1, &api.device, "-cl-std=CL1.2 -cl-kernel-arg-info -w",
                             nullptr, nullptr);
  if (error == CL_BUILD_PROGRAM_FAILURE) {
    return absl::InvalidArgumentError(OpenClInfo<std::string>(
        api.clGetProgramBuildInfo, program.get(), api.device, CL_PROGRAM_BUILD_LOG));
  }
  LR_RETURN_IF_ERROR(CheckOpenCl(error, "building a program"));
  return program;
}

absl::StatusOr<OpenClOwner<cl_kernel>> FindOpenClKernel(const OpenClPlatform& api,
                                                        cl_program program,
                                                        const std::string& name) {
  cl_int error = CL_SUCCESS;
  OpenClOwner<cl_kernel> kernel(api.clCreateKernel(program, name.c_str(), &error),
                                api.clReleaseKernel);
  if (error == CL_SUCCESS) return kernel;
  const auto names =
      OpenClInfo<std::string>(api.clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
  return absl::InvalidArgumentError(fmt::format("there is no kernel `{}`; the file defines: {}",
                                                name, names.empty() ? "none" : names));
}

}  // namespace landrace
