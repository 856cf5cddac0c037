#include "task/kernels/kernel_file.h"

#include "absl/strings/ascii.h"
#include "task/headers.h"
#include "task/kernels/kernel_header.h"
#include "task/kernels/plan_reader.h"
#include "task/source_text.h"
#include "task/user_kernels.h"

namespace landrace {
namespace front {
namespace {

// Adds the params to `sizes` too, as a param's values may use the params before it.
Sizes ChooseParams(const Yaml& section, const proto::Kernel& kernel, const Task& task,
                   const KernelSource& source, Sizes& sizes) {
  Sizes params;
  int64_t steps = 0;
  for (const Yaml& param : section.AsMap()) {
    CheckParamName(param, task, source);
    std::optional<int64_t> given;
    if (kernel.params().count(param.key) != 0) given = kernel.params().at(param.key);
    const int64_t value = ChooseParamValue(param, sizes, given, steps);
    sizes[param.key] = params[param.key] = value;
  }
  for (const auto& given : kernel.params()) {
    if (!params.contains(given.first)) Fail(Unknown("param", given.first, KeysOf(params)));
  }
  return params;
}

proto::LaunchPlan Resolve(const proto::Kernel& kernel, const Task& task,
                          const proto::Device& device) {
  CheckKernelTarget(kernel, device);
  const Yaml header = ReadKernelHeader(NormalizeSource(kernel.source()));
  const KernelSource source(kernel, header, task);
  const bool declare_dims =
      header.Find("constants") == nullptr || Section(header, "constants").AsBool();
  Sizes sizes = task.dims;
  Sizes constants = declare_dims ? sizes : Sizes();
  if (task.run_time) constants.erase(task.run_time->name());
  sizes["SM_COUNT"] = constants["SM_COUNT"] = device.sm_count();
  const Sizes params = ChooseParams(Section(header, "params"), kernel, task, source, sizes);
  for (const Yaml* rule : Section(header, "require").AsList()) CheckRequirement(*rule, sizes);

  proto::LaunchPlan plan = ReadLaunchPlan(header, source, task, device, sizes);
  plan.set_target(device.target());
  plan.mutable_params()->insert(params.begin(), params.end());
  plan.set_file_name(NameForMessages(kernel));
  plan.mutable_options()->Add(source.options().begin(), source.options().end());
  plan.set_translation_unit(source.TranslationUnit(constants, params));
  return plan;
}

}  // namespace
}  // namespace front

absl::StatusOr<proto::Kernel> LoadKernel(const std::filesystem::path& file) {
  proto::Kernel kernel;
  kernel.set_file_name(front::AsUtf8(file.string()));
  try {
    const std::string extension = absl::AsciiStrToLower(file.extension().string());
    if (extension != ".cu" && extension != ".cuh" && extension != ".cl") {
      front::Fail("a kernel file's name must end in .cu (CUDA) or .cl (OpenCL)");
    }
    kernel.set_target(TargetOfFile(file.string()));
    kernel.set_source(front::ReadSource(file));
    for (proto::SourceFile& header : front::ReadIncludedHeaders(file, kernel.source())) {
      *kernel.add_headers() = std::move(header);
    }
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(kernel.file_name());
  }
  return kernel;
}

absl::StatusOr<proto::LaunchPlan> ResolveKernel(const proto::Kernel& kernel, const Task& task,
                                                const proto::Device& device) {
  try {
    return front::Resolve(kernel, task, device);
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(front::NameForMessages(kernel));
  }
}

}  // namespace landrace
