#include "workers/opencl/built_program.h"

#include <fmt/format.h>

namespace landrace {
namespace {

constexpr std::string_view kOptionsComment = "// ";

// On a CPU, assembly could embed any file with .incbin. A poisoned name cannot even be pasted.
constexpr std::string_view kNoAssembly = "#pragma GCC poison asm __asm __asm__\n";
constexpr std::string_view kNoFileQueries =
    "#undef __has_include\n#undef __has_include_next\n#undef __has_embed\n";

std::string BuildLog(const OpenClPlatform& api, cl_program program) {
  auto log =
      OpenClInfo<std::string>(api.clGetProgramBuildInfo, program, api.device, CL_PROGRAM_BUILD_LOG);
  // PoCL ends with a line that only says that it failed.
  const size_t last = log.rfind("\nDevice ");
  if (last != std::string::npos && log.find("failed to build", last) != std::string::npos) {
    log.erase(last);
  }
  if (log.find("poisoned identifier") == std::string::npos) return log;
  return log + "\nInline assembly is not allowed on a CPU device, as it could read files.";
}

}  // namespace

std::string OpenClSource(const OpenClPlatform& api, const proto::LaunchPlan& plan) {
  std::string options = "-cl-kernel-arg-info -w";
  for (const std::string& option : plan.options()) {
    if (option.starts_with("-cl-")) options += ' ' + option;
  }
  if (options.find("-cl-std=") == std::string::npos) options += " -cl-std=CL1.2";
  const bool cpu = api.info.is_cpu();
  return fmt::format("{}{}\n{}{}{}", kOptionsComment, options, cpu ? kNoAssembly : "",
                     cpu ? kNoFileQueries : "", plan.translation_unit());
}

absl::StatusOr<OpenClOwner<cl_program>> BuildOpenClProgram(const OpenClPlatform& api,
                                                           const std::string& source) {
  const char* text = source.c_str();
  cl_int error = CL_SUCCESS;
  OpenClOwner<cl_program> program(
      api.clCreateProgramWithSource(api.context, 1, &text, nullptr, &error), api.clReleaseProgram);
  LR_RETURN_IF_ERROR(CheckOpenCl(error, "creating a program"));
  const std::string options = source.substr(0, source.find('\n')).erase(0, kOptionsComment.size());
  error = api.clBuildProgram(program.get(), 1, &api.device, options.c_str(), nullptr, nullptr);
  if (error == CL_BUILD_PROGRAM_FAILURE) {
    return absl::InvalidArgumentError(BuildLog(api, program.get()));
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
