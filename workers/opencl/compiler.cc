#include "workers/opencl/compiler.h"

#include <map>

#include "workers/opencl/built_program.h"
#include "workers/opencl/source_features.h"

namespace landrace {
namespace {

proto::Parameter DescribeOpenClParameter(const OpenClPlatform& api, cl_kernel kernel, cl_uint k) {
  static const auto* const sizes = new std::map<std::string, int>{
      {"char", 1}, {"uchar", 1}, {"short", 2}, {"ushort", 2}, {"half", 2},  {"int", 4},
      {"uint", 4}, {"long", 8},  {"ulong", 8}, {"float", 4},  {"double", 8}};
  const auto space =
      OpenClInfo<cl_uint>(api.clGetKernelArgInfo, kernel, k, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const auto type =
      OpenClInfo<std::string>(api.clGetKernelArgInfo, kernel, k, CL_KERNEL_ARG_TYPE_NAME);
  proto::Parameter parameter;
  if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
    parameter.set_kind(proto::Parameter::KIND_LOCAL_POINTER);
  } else if (space != CL_KERNEL_ARG_ADDRESS_PRIVATE) {
    parameter.set_kind(proto::Parameter::KIND_POINTER);
  } else if (sizes->contains(type)) {
    parameter.set_bytes(sizes->at(type));
    parameter.set_kind(type == "float" || type == "double" ? proto::Parameter::KIND_FLOAT
                                                           : proto::Parameter::KIND_INTEGER);
  }
  return parameter;
}

}  // namespace

absl::StatusOr<proto::Binary> CompileOpenCl(const proto::LaunchPlan& plan) {
  LR_RETURN_IF_ERROR(TheOpenClPlatform().status());
  const OpenClPlatform& api = *TheOpenClPlatform();
  LR_ASSIGN_OR_RETURN(const auto program, BuildOpenClProgram(api, plan.translation_unit()));
  proto::Binary binary;
  binary.set_code(plan.translation_unit());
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
  *binary.mutable_features() = OpenClSourceFeatures(plan);
  return binary;
}

}  // namespace landrace
