#include "workers/opencl/compiler.h"

#include <fmt/format.h>

#include <map>

#include "workers/device/loaded_plan.h"
#include "workers/opencl/built_program.h"
#include "workers/opencl/preprocessor.h"
#include "workers/opencl/program_variables.h"
#include "workers/opencl/scalar_types.h"
#include "workers/opencl/source_features.h"

namespace landrace {
namespace {

proto::Parameter DescribeOpenClParameter(const OpenClPlatform& api, cl_kernel kernel, cl_uint k) {
  const std::map<std::string, int>& sizes = OpenClScalarBytes();
  const auto space =
      OpenClInfo<cl_uint>(api.clGetKernelArgInfo, kernel, k, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const auto type =
      OpenClInfo<std::string>(api.clGetKernelArgInfo, kernel, k, CL_KERNEL_ARG_TYPE_NAME);
  proto::Parameter parameter;
  if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
    parameter.set_kind(proto::Parameter::KIND_LOCAL_POINTER);
  } else if (space != CL_KERNEL_ARG_ADDRESS_PRIVATE) {
    parameter.set_kind(proto::Parameter::KIND_POINTER);
  } else if (sizes.contains(type)) {
    parameter.set_bytes(sizes.at(type));
    parameter.set_kind(type == "float" || type == "double" ? proto::Parameter::KIND_FLOAT
                                                           : proto::Parameter::KIND_INTEGER);
  }
  return parameter;
}

int LanguageVersion(const proto::LaunchPlan& plan) {
  for (const std::string& option : plan.options()) {
    if (option == "-cl-std=CL2.0") return 200;
    if (option == "-cl-std=CL3.0") return 300;
  }
  return 120;
}

// OpenCL C 1.2 has no mutable globals, so there the compiler finds them first.
bool BlamesGlobalVariable(const absl::Status& status) {
  const std::string log(status.message());
  return log.find("variable must reside in") != std::string::npos ||
         log.find("cannot be declared static") != std::string::npos;
}

}  // namespace

absl::StatusOr<proto::Binary> CompileOpenCl(const proto::LaunchPlan& plan) {
  LR_RETURN_IF_ERROR(TheOpenClPlatform().status());
  const OpenClPlatform& api = *TheOpenClPlatform();
  proto::Binary binary;
  binary.set_code(OpenClSource(api, plan));
  const auto built = BuildOpenClProgram(api, binary.code());
  if (!built.ok() && !BlamesGlobalVariable(built.status())) return built.status();
  const int version = LanguageVersion(plan);
  const Tokens tokens = Preprocess(
      fmt::format("#define __OPENCL_C_VERSION__ {}\n{}", version, plan.translation_unit()));
  if (!built.ok() || version > 120) {
    LR_RETURN_IF_ERROR(InFileOf(plan, RefuseProgramVariables(tokens)));
  }
  LR_RETURN_IF_ERROR(built.status());
  LR_RETURN_IF_ERROR(InFileOf(plan, RefuseSections(tokens)));
  const OpenClOwner<cl_program>& program = *built;
  for (const proto::Launch& launch : plan.launches()) {
    LR_ASSIGN_OR_RETURN(const auto kernel, FindOpenClKernel(api, program.get(), launch.kernel()));
    proto::Entry entry;
    entry.set_symbol(launch.kernel());
    const auto count = OpenClInfo<cl_uint>(api.clGetKernelInfo, kernel.get(), CL_KERNEL_NUM_ARGS);
    for (cl_uint k = 0; k < count; ++k) {
      *entry.add_parameters() = DescribeOpenClParameter(api, kernel.get(), k);
    }
    (*binary.mutable_entries())[launch.kernel()] = entry;
  }
  *binary.mutable_features() = OpenClSourceFeatures(plan, tokens);
  return binary;
}

}  // namespace landrace
