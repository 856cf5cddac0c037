#include <algorithm>

#include "exporters/python_text.h"
#include "exporters/torch_parts.h"
#include "fmt/format.h"
#include "fmt/ranges.h"
#include "task/source/lexed_source.h"
#include "task/strides.h"

namespace landrace {
namespace {

constexpr std::string_view kPythonKeywords =
    " False None True and as assert async await break class continue def del elif else except"
    " finally for from global if import in is lambda nonlocal not or pass raise return try while"
    " with yield __debug__ OPERATORS call_kernels ";

std::string FreePythonName(std::string name, const std::set<std::string>& taken) {
  while (front::IsAmong(name, kPythonKeywords) || taken.contains(name)) name += '_';
  return name;
}

struct TensorFacts {
  std::string name;
  DType dtype = DType::kF32;
  Shape shape;
  std::vector<int64_t> strides;  // Empty for row-major ones.
  std::optional<int> run_time_axis;
  std::string role;
};

std::string SlotText(const Task& task, const TensorFacts& tensor) {
  std::vector<std::string> sizes(tensor.shape.size());
  std::vector<std::string> strides(tensor.shape.size());
  int64_t stride = 1;
  std::string times_dim;
  for (int axis = static_cast<int>(sizes.size()) - 1; axis >= 0; --axis) {
    sizes[axis] = std::to_string(tensor.shape[axis]);
    strides[axis] = std::to_string(tensor.strides.empty() ? stride : tensor.strides[axis]);
    if (tensor.strides.empty() && !times_dim.empty())
      strides[axis] = PythonString(strides[axis] + times_dim);
    if (axis == tensor.run_time_axis) {
      sizes[axis] = PythonString(task.run_time->name());
      times_dim = "*" + task.run_time->name();
    } else {
      stride *= tensor.shape[axis];
    }
  }
  return fmt::format("            Slot({}, {}, [{}], [{}], \"{}\"),\n", PythonString(tensor.name),
                     PythonDType(tensor.dtype), fmt::join(sizes, ", "), fmt::join(strides, ", "),
                     tensor.role);
}

std::string OperatorText(const TorchFamily& family) {
  const Task& task = *family.task;
  std::vector<TensorFacts> tensors;
  for (const TaskInput& input : task.inputs) {
    tensors.push_back({input.name, input.type.dtype, front::VisibleShape(input),
                       input.layout ? input.layout->strides : Shape(), input.run_time_axis,
                       input.value ? "scalar" : "read"});
  }
  for (const TaskOutput& output : task.outputs) {
    if (output.updates) {
      tensors[*output.updates].role = "updated";
    } else {
      tensors.push_back(
          {output.name, output.type.dtype, output.type.shape, {}, output.run_time_axis, "written"});
    }
  }
  std::string slots;
  for (const TensorFacts& tensor : tensors) slots += SlotText(task, tensor);
  const std::string dim =
      task.run_time ? fmt::format("        dim={},\n", PythonString(task.run_time->name())) : "";
  return fmt::format(
      "    KernelOperator(\n        {},\n        [\n{}        ],\n        {},\n{}    ),\n",
      family.name, slots, family.kernels, dim);
}

std::string ReturnsText(const Task& task) {
  std::vector<std::string> returned;
  std::vector<std::string> updated;
  for (const TaskOutput& output : task.outputs)
    (output.updates ? updated : returned).push_back(output.name);
  std::string text = fmt::format("Returns {}", fmt::join(returned, ", "));
  if (returned.empty()) text += "None";
  if (!updated.empty()) text += fmt::format(", and changes {} in place", fmt::join(updated, ", "));
  return text + ".";
}

}  // namespace

TorchParts FunctionParts(const std::vector<TorchFamily>& families, const std::string& name,
                         const std::set<std::string>& taken) {
  const Task& task = *families[0].task;
  std::set<std::string> own;
  std::vector<std::string> arguments;
  std::vector<std::string> parameters;
  for (auto input = task.inputs.begin(); input != task.inputs.end(); ++input) {
    arguments.push_back(FreePythonName(ToIdentifier(input->name), own));
    own.insert(arguments.back());
    // Only the scalars after the last tensor can have defaults.
    const bool has_default =
        families.size() == 1 && std::all_of(input, task.inputs.end(), [](const TaskInput& each) {
          return each.value.has_value();
        });
    parameters.push_back(arguments.back() + (has_default ? "=" + PythonNumber(*input->value) : ""));
  }
  const std::string function = FreePythonName(name, taken);
  const std::string signature = fmt::format("{}({})", function, fmt::join(parameters, ", "));
  std::string operators;
  for (const TorchFamily& family : families) operators += OperatorText(family);
  return {.usage = fmt::format("Call {}. {}\nThe types and shapes that it takes are at the end of "
                               "this file; others raise ValueError.",
                               signature, ReturnsText(task)),
          .ending = fmt::format("OPERATORS = [\n{}]\n\n\ndef {}:\n    {}\n"
                                "    return call_kernels(OPERATORS, [{}])\n",
                                operators, signature, PythonString(ReturnsText(task)),
                                fmt::join(arguments, ", "))};
}

}  // namespace landrace
