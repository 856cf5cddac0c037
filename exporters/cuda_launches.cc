#include "exporters/cuda_launches.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "fmt/format.h"
#include "fmt/ranges.h"
#include "task/formula.h"
#include "task/strides.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

using Role = CudaVariable::Role;

constexpr int64_t kScratchAlignment = 256;  // As if each had come from cudaMalloc.
constexpr int kPortableClusterSize = 8;

// An expression with exactly this value, once converted to `dtype`.
std::string ValueText(DType dtype, const Scalar& value) {
  std::string text;
  if (const double* real = std::get_if<double>(&value)) {
    text = fmt::format("{:#}", *real);
    if (std::isnan(*real)) text = "NAN";
    if (std::isinf(*real)) text = *real < 0 ? "-INFINITY" : "INFINITY";
  } else {
    const int64_t integer = std::get<int64_t>(value);
    text = integer == std::numeric_limits<int64_t>::min() ? "INT64_MIN" : std::to_string(integer);
  }
  if (dtype == DType::kF16) return fmt::format("__double2half({})", text);
  if (dtype == DType::kBF16) return fmt::format("__double2bfloat16({})", text);
  return text;
}

std::string LiteralText(const proto::Literal& literal, const std::string& dim) {
  if (literal.has_formula()) return FormulaText(literal.formula(), dim, FormulaSyntax::kCpp);
  return ValueText(static_cast<DType>(literal.dtype()), FromProto(literal.value()));
}

std::string Checked(const std::string& indent, const std::string& call) {
  return fmt::format("{0}error = {1};\n{0}if (error != cudaSuccess) return error;\n", indent, call);
}

void Describe(const Task& task, const Shape& shape, std::optional<int> run_time_axis,
              CudaVariable& variable) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(std::to_string(size));
  int64_t bytes = ElementCount(shape) * ByteSize(variable.dtype);
  if (run_time_axis) {
    sizes[*run_time_axis] = task.run_time->name();
    bytes /= shape[*run_time_axis];
    variable.bytes = DimIdentifier(task) + " * ";
  }
  variable.bytes += std::to_string(bytes);
  variable.description = fmt::format("{}[{}]", DTypeName(variable.dtype), fmt::join(sizes, ", "));
}

}  // namespace

std::string_view CudaTypeName(DType dtype) {
  switch (dtype) {
    case DType::kF64:
      return "double";
    case DType::kF32:
      return "float";
    case DType::kF16:
      return "__half";
    case DType::kBF16:
      return "__nv_bfloat16";
    case DType::kI32:
      return "int32_t";
    case DType::kI64:
      return "int64_t";
    case DType::kBool:
      break;
  }
  return "bool";
}

std::string AsComment(const std::string& text) {
  std::string comment;
  for (std::string line : std::vector<std::string>(absl::StrSplit(text, '\n'))) {
    std::replace_if(
        line.begin(), line.end(), [](char c) { return absl::ascii_iscntrl(c); }, ' ');
    absl::StripTrailingAsciiWhitespace(&line);
    comment +=
        fmt::format("//{}{}{}\n", line.empty() ? "" : " ", line, line.ends_with('\\') ? " ." : "");
  }
  return comment;
}

std::string DimIdentifier(const Task& task) {
  return task.run_time ? "dim_" + ToIdentifier(task.run_time->name()) : "";
}

CudaLaunches::CudaLaunches(const ExportedTask& winner, std::string space)
    : winner_(winner), space_(std::move(space)), dim_(DimIdentifier(winner.task)) {
  DeclareParameters();
  DeclareScratch();
}

// A prefix keeps every name clear of keywords, macros and the launcher's own.
CudaVariable& CudaLaunches::Declare(const std::string& name, Role role, DType dtype,
                                    const char* prefix) {
  std::string identifier = prefix + ToIdentifier(name);
  const auto has_it = [&](const CudaVariable& other) { return other.identifier == identifier; };
  while (std::any_of(variables_.begin(), variables_.end(), has_it)) identifier += '_';
  variables_.push_back({.name = name, .role = role, .dtype = dtype, .identifier = identifier});
  return variables_.back();
}

void CudaLaunches::DeclareParameters() {
  const Task& task = winner_.task;
  for (const TaskInput& input : task.inputs) {
    const bool updated = std::any_of(
        task.outputs.begin(), task.outputs.end(),
        [&](const TaskOutput& output) { return output.updates && output.name == input.name; });
    const Role role = updated ? Role::kUpdated : input.value ? Role::kScalar : Role::kInput;
    CudaVariable& variable =
        Declare(input.name, role, input.type.dtype, updated ? "inout_" : "in_");
    Describe(task, front::VisibleShape(input), input.run_time_axis, variable);
    if (input.layout) {
      variable.description +=
          fmt::format(" with strides [{}]", fmt::join(input.layout->strides, ", "));
    }
  }
  for (const TaskOutput& output : task.outputs) {
    if (output.updates) continue;
    Describe(task, output.type.shape, output.run_time_axis,
             Declare(output.name, Role::kOutput, output.type.dtype, "out_"));
  }
}

void CudaLaunches::DeclareScratch() {
  // The workspace so far is these terms, which are rounded up already, plus a number.
  std::string terms;
  int64_t bytes = 0;
  for (const proto::Scratch& scratch : winner_.plan.scratch()) {
    const TensorType type = FromProto(scratch.type());
    CudaVariable& variable = Declare(scratch.name(), Role::kScratch, type.dtype, "scratch_");
    int64_t fixed_bytes = ByteSize(type.dtype);
    std::vector<std::string> sizes;
    for (const proto::Extent& extent : scratch.type().shape()) {
      sizes.push_back(ExtentText(extent, dim_, FormulaSyntax::kCpp));
      if (extent.has_formula()) variable.bytes += sizes.back() + " * ";
      if (!extent.has_formula()) fixed_bytes *= extent.size();
    }
    const bool varies = !variable.bytes.empty();
    variable.bytes += std::to_string(fixed_bytes);
    bytes = CeilDiv(bytes, kScratchAlignment) * kScratchAlignment;
    scratch_pointers_ += fmt::format(
        "  void* {} = static_cast<char*>(workspace) + {}{};  // {}[{}]\n", variable.identifier,
        terms, bytes, DTypeName(type.dtype), fmt::join(sizes, ", "));
    if (varies)
      terms += fmt::format("({0} + {1} - 1) / {1} * {1} + ", variable.bytes, kScratchAlignment);
    if (!varies) bytes += fixed_bytes;
  }
  workspace_bytes_ = terms + std::to_string(bytes);
}

absl::StatusOr<const CudaVariable*> CudaLaunches::Find(const std::string& name) const {
  for (const CudaVariable& variable : variables_) {
    if (variable.name == name) return &variable;
  }
  return absl::InvalidArgumentError(fmt::format(
      "the launch plan uses '{}', which task '{}' does not have", name, winner_.task.name));
}

// Checks the caller's pointers, and cuts the workspace up.
std::string CudaLaunches::Prologue() const {
  std::vector<std::string> pointers;
  for (const CudaVariable& variable : variables_) {
    if (variable.role == Role::kScratch || variable.role == Role::kScalar) continue;
    pointers.push_back(variable.identifier);
  }
  if (!scratch_pointers_.empty()) pointers.emplace_back("workspace");
  return fmt::format(R"(  const void* const pointers[] = {{{}}};
  for (const void* pointer : pointers) {{
    if (pointer == nullptr) return cudaErrorInvalidValue;
    if (reinterpret_cast<uintptr_t>(pointer) % 16 != 0) return cudaErrorMisalignedAddress;
  }}
{}  cudaError_t error = cudaSuccess;
)",
                     fmt::join(pointers, ", "), scratch_pointers_);
}

// Declares `arguments`, with the literals that it points to.
absl::StatusOr<std::string> CudaLaunches::Arguments(const proto::Launch& launch) const {
  if (launch.args().empty()) return "    void** arguments = nullptr;\n";
  std::string text;
  std::vector<std::string> addresses;
  for (const proto::Argument& argument : launch.args()) {
    if (argument.has_literal()) {
      const auto dtype = static_cast<DType>(argument.literal().dtype());
      text += fmt::format("    {} literal_{} = {};\n", CudaTypeName(dtype), addresses.size(),
                          LiteralText(argument.literal(), dim_));
      addresses.push_back(fmt::format("&literal_{}", addresses.size()));
    } else {
      LR_ASSIGN_OR_RETURN(
          const CudaVariable* variable,
          Find(argument.has_tensor() ? argument.tensor() : argument.scalar_input()));
      addresses.push_back("&" + variable->identifier);
    }
  }
  return text + fmt::format("    void* arguments[] = {{{}}};\n", fmt::join(addresses, ", "));
}

// Declares `config`.
std::string CudaLaunches::Configuration(const proto::Launch& launch) const {
  const auto blocks = [&](int axis) {
    return ExtentText(launch.grid(axis), dim_, FormulaSyntax::kCpp);
  };
  std::string text = fmt::format(
      "    cudaLaunchConfig_t config = {{dim3({}, {}, {}), dim3({}), {}, stream, nullptr, 0}};\n",
      blocks(0), blocks(1), blocks(2), fmt::join(launch.block(), ", "), launch.shared_bytes());
  std::vector<std::pair<std::string, std::string>> attributes;
  if (!launch.cluster().empty()) {
    attributes.emplace_back("ClusterDimension",
                            fmt::format("clusterDim = {{{}}}", fmt::join(launch.cluster(), ", ")));
  }
  if (launch.cooperative()) attributes.emplace_back("Cooperative", "cooperative = 1");
  if (attributes.empty()) return text;
  text += fmt::format("    cudaLaunchAttribute attributes[{}] = {{}};\n", attributes.size());
  for (size_t i = 0; i < attributes.size(); ++i) {
    text += fmt::format(
        "    attributes[{0}].id = cudaLaunchAttribute{1};\n    attributes[{0}].val.{2};\n", i,
        attributes[i].first, attributes[i].second);
  }
  return text + fmt::format("    config.attrs = attributes;\n    config.numAttrs = {};\n",
                            attributes.size());
}

// Made at every call, as they belong to the caller's current device. One kernel's launches all
// ask for the same amount, so that calls on other threads cannot lower it in between.
std::string CudaLaunches::OptIns(const proto::Launch& launch) const {
  int64_t shared_bytes = 0;
  for (const proto::Launch& other : winner_.plan.launches()) {
    if (other.kernel() != launch.kernel()) continue;
    shared_bytes = std::max(shared_bytes, other.shared_bytes());
  }
  int cluster_size = 1;
  for (const int size : launch.cluster()) cluster_size *= size;

  const auto set = [](const char* attribute, int64_t value) {
    return Checked("    ", fmt::format("cudaFuncSetAttribute(kernel, cudaFuncAttribute{}, {})",
                                       attribute, value));
  };
  std::string text;
  if (shared_bytes > 0) text += set("MaxDynamicSharedMemorySize", shared_bytes);
  if (cluster_size > kPortableClusterSize) text += set("NonPortableClusterSizeAllowed", 1);
  return text;
}

absl::StatusOr<std::string> CudaLaunches::Statements() const {
  std::string text = Prologue();
  for (const std::string& name : winner_.plan.zero()) {
    LR_ASSIGN_OR_RETURN(const CudaVariable* variable, Find(name));
    text += Checked("  ", fmt::format("cudaMemsetAsync({}, 0, {}, stream)", variable->identifier,
                                      variable->bytes));
  }
  for (int i = 0; i < winner_.plan.launches_size(); ++i) {
    const proto::Launch& launch = winner_.plan.launches(i);
    LR_ASSIGN_OR_RETURN(const std::string arguments, Arguments(launch));
    text += fmt::format(
        "  {{\n    {}    const void* kernel = {}::landrace_kernel_{}();\n{}{}{}{}  }}\n",
        AsComment(launch.kernel()), space_, i, OptIns(launch), arguments, Configuration(launch),
        Checked("    ", "cudaLaunchKernelExC(&config, kernel, arguments)"));
  }
  return text + "  return cudaSuccess;\n";
}

}  // namespace landrace
