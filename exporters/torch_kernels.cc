#include "exporters/torch_kernels.h"

#include <algorithm>

#include "exporters/python_text.h"
#include "fmt/format.h"
#include "fmt/ranges.h"
#include "task/formula.h"
#include "task/source/substitute_headers.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

constexpr char kSizeVariable[] = "size";

std::string PythonExtent(const proto::Extent& extent) {
  return ExtentText(extent, kSizeVariable, FormulaSyntax::kPython);
}

template <typename Texts>
std::string PythonStrings(const Texts& texts) {
  std::vector<std::string> items;
  for (const std::string& text : texts) items.push_back(PythonString(text));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string PythonArgument(const proto::Argument& argument) {
  if (!argument.has_literal()) {
    return PythonString(argument.has_tensor() ? argument.tensor() : argument.scalar_input());
  }
  const proto::Literal& literal = argument.literal();
  return fmt::format("({}, {})", PythonDType(static_cast<DType>(literal.dtype())),
                     literal.has_formula()
                         ? FormulaText(literal.formula(), kSizeVariable, FormulaSyntax::kPython)
                         : PythonNumber(FromProto(literal.value())));
}

std::string PythonLaunch(const proto::Launch& launch) {
  std::vector<std::string> arguments;
  for (const proto::Argument& argument : launch.args())
    arguments.push_back(PythonArgument(argument));
  std::vector<std::string> fields = {
      PythonString(launch.kernel()),
      fmt::format("grid=({}, {}, {})", PythonExtent(launch.grid(0)), PythonExtent(launch.grid(1)),
                  PythonExtent(launch.grid(2))),
      fmt::format("block=({})", fmt::join(launch.block(), ", ")),
      fmt::format("args=[{}]", fmt::join(arguments, ", "))};
  if (launch.shared_bytes() > 0) fields.push_back(fmt::format("shared={}", launch.shared_bytes()));
  if (!launch.cluster().empty()) {
    fields.push_back(fmt::format("cluster=({})", fmt::join(launch.cluster(), ", ")));
  }
  if (launch.cooperative()) fields.emplace_back("cooperative=True");
  return fmt::format("            Launch(\n                {},\n            ),\n",
                     fmt::join(fields, ",\n                "));
}

std::string PythonPlan(const proto::LaunchPlan& plan) {
  std::string launches;
  for (const proto::Launch& launch : plan.launches()) launches += PythonLaunch(launch);
  std::vector<std::string> scratch;
  for (const proto::Scratch& each : plan.scratch()) {
    std::string bytes = std::to_string(ByteSize(static_cast<DType>(each.type().dtype())));
    for (const proto::Extent& extent : each.type().shape()) bytes += " * " + PythonExtent(extent);
    scratch.push_back(fmt::format("{}: {}", PythonString(each.name()), bytes));
  }
  return fmt::format(
      "lambda {}: Plan(\n        [\n{}        ],\n        scratch={{{}}},\n        zero={},\n    )",
      kSizeVariable, launches, fmt::join(scratch, ", "), PythonStrings(plan.zero()));
}

std::vector<std::string> ExportedOptions(const ExportedTask& winner) {
  if (winner.plan.target() == proto::TARGET_CUDA) {
    return NvrtcOptionsFor(winner.plan, winner.device.compute_capability());
  }
  std::vector<std::string> options = {"-w"};
  bool has_standard = false;
  for (const std::string& option : winner.plan.options()) {
    if (option.starts_with("-cl-")) options.push_back(option);
    has_standard |= option.starts_with("-cl-std=");
  }
  if (!has_standard) options.emplace_back("-cl-std=CL1.2");
  return options;
}

}  // namespace

std::string TorchKernels::NameOf(const std::string& text, const std::string& kind) {
  const auto [entry, is_new] = names_.try_emplace(text);
  if (is_new) {
    entry->second = fmt::format("{}_{}", kind, kinds_[kind]++);
    sources_ += fmt::format("{} = {}\n\n", entry->second, PythonBlock(text));
  }
  return entry->second;
}

std::string TorchKernels::Headers(const proto::LaunchPlan& plan) {
  if (plan.target() != proto::TARGET_CUDA) return "{}";
  std::string entries;
  std::string empty;
  for (const auto& [name, text] : SubstituteHeaders(plan.translation_unit())) {
    if (text.empty()) {
      empty += (empty.empty() ? "" : " ") + name;
    } else {
      entries += fmt::format("        {}: {},\n", PythonString(name), NameOf(text, "HEADER"));
    }
  }
  return fmt::format("{{\n{}        **dict.fromkeys({}.split(), \"\"),\n    }}", entries,
                     NameOf(empty, "EMPTY_HEADERS"));
}

std::string TorchKernels::Add(const ExportedTask& winner) {
  const proto::Device& device = winner.device;
  const std::string source = NameOf(winner.plan.translation_unit(), "SOURCE");
  std::string name = fmt::format("KERNEL_{}", count_++);
  definitions_ += fmt::format(
      "{} = Kernel(\n    Target(\"{}\", {}, capability={}, sm_count={}),\n    {},\n    "
      "headers={},\n"
      "    options={},\n    plan={},\n",
      name, winner.plan.target() == proto::TARGET_CUDA ? "cuda" : "opencl",
      PythonString(device.name()), device.compute_capability(), device.sm_count(), source,
      Headers(winner.plan), PythonStrings(ExportedOptions(winner)), PythonPlan(winner.plan));
  if (const auto& dim = winner.task.run_time) {
    definitions_ += fmt::format("    low={},\n    high={},\n", dim->low(), dim->high());
  }
  definitions_ += ")\n\n";
  return name;
}

}  // namespace landrace
