// An export reads: the docstring, the device code, the original, the runtime, the launch plans,
// and then what its user calls.
#include "exporters/torch.h"

#include <functional>

#include "exporters/python_text.h"
#include "exporters/torch_kernels.h"
#include "exporters/torch_parts.h"
#include "exporters/torch_runtime.h"
#include "fmt/format.h"
#include "fmt/ranges.h"

namespace landrace {
namespace {

// Operators are named for all that decides what they do, so no two exports share a name.
std::string OperatorStem(const std::vector<ExportedTask>& winners, const TorchKernels& kernels,
                         const TorchRuntime& runtime) {
  std::string all = kernels.sources() + kernels.definitions() + runtime.code;
  for (const ExportedTask& winner : winners) {
    if (winner.task.module) all += winner.task.module->manifest();
    for (const TaskInput& input : winner.task.inputs) all += input.type.ToString();
    for (const TaskOutput& output : winner.task.outputs) all += output.type.ToString();
  }
  return fmt::format("{}_{:016x}", ExportedName(SharedName(winners)),
                     std::hash<std::string>()(all));
}

std::vector<TorchFamily> AddFamilies(const std::vector<ExportedTask>& winners,
                                     TorchKernels& kernels) {
  std::vector<TorchFamily> families;
  for (const ExportedTask& winner : winners) {
    if (families.empty() || !AreOneFamily(*families.back().task, winner.task)) {
      families.emplace_back().kernels = "[]";
    }
    TorchFamily& family = families.back();
    family.kernels.insert(family.kernels.size() - 1,
                          (family.task != nullptr ? ", " : "") + kernels.Add(winner));
    family.task = &winner.task;
  }
  return families;
}

std::string TorchDocstring(const std::vector<ExportedTask>& winners, const std::string& usage) {
  std::string text = fmt::format("Kernels for PyTorch, exported by landrace: {}.\n\n",
                                 ExportedName(SharedName(winners)));
  for (const ExportedTask& winner : winners) {
    if (!winner.remark.empty()) text += winner.remark + "\n";
  }
  const bool cuda = winners[0].plan.target() == proto::TARGET_CUDA;
  return PythonBlock(fmt::format(
      "{}\n{}\n\n{}\n", text, usage,
      cuda
          ? "The first call compiles the kernels with NVRTC. They run on the current stream, also\n"
            "under torch.compile and in CUDA graphs. Nothing but PyTorch is needed."
          : "The first call compiles the kernels through the OpenCL loader. They take CPU\n"
            "tensors, also under torch.compile."));
}

}  // namespace

absl::StatusOr<std::string> ExportTorch(const std::vector<ExportedTask>& winners) {
  const bool is_module = winners[0].task.module != nullptr;
  std::set<proto::Target> targets;
  for (const ExportedTask& winner : winners) targets.insert(winner.plan.target());
  const TorchRuntime runtime = TorchRuntimeFor(targets, is_module);
  TorchKernels kernels;
  std::vector<TorchFamily> families = AddFamilies(winners, kernels);
  const std::string stem = OperatorStem(winners, kernels, runtime);
  for (size_t k = 0; k < families.size(); ++k) {
    families[k].name = PythonString(families.size() > 1 ? fmt::format("{}_{}", stem, k) : stem);
  }
  LR_ASSIGN_OR_RETURN(
      const TorchParts parts,
      is_module ? ModuleParts(families)
                : FunctionParts(families, ExportedName(SharedName(winners)), runtime.names));
  return fmt::format(
      "{}\n\n{}\n# --- The device code.\n\n{}{}\n{}# --- The launch plans.\n\n{}\n"
      "# --- What this file offers.\n\n{}",
      TorchDocstring(winners, parts.usage), runtime.imports, kernels.sources(), parts.original,
      runtime.code, kernels.definitions(), parts.ending);
}

}  // namespace landrace
