// An export reads: the head comment, the launcher, then the kernels. The launcher comes first so
// that no macro or name of the kernel file's can reach it.
#include "exporters/cuda.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "exporters/namespacing.h"
#include "fmt/format.h"
#include "fmt/ranges.h"
#include "task/source/system_headers.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

constexpr int64_t kScratchAlignment = 256;  // As if each had come from cudaMalloc.
constexpr int kPortableClusterSize = 8;

// A tensor or scalar input, as the launcher knows it.
struct Variable {
  enum class Role { kInput, kScalar, kUpdated, kOutput, kScratch };

  std::string name;  // In the task or the kernel file.
  Role role = Role::kInput;
  TensorType type;
  std::string identifier;
  int64_t offset = 0;  // In the workspace, for scratch.
};

std::string ToIdentifier(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return text;
}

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

// Any text as // lines, which it cannot end or continue.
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

class CudaExport {
 public:
  CudaExport(const Task& task, const proto::LaunchPlan& plan, const proto::Device& device)
      : task_(task),
        plan_(plan),
        device_(device),
        name_(ToIdentifier(task.name)),
        standard_names_(front::StandardNamesIn(plan.translation_unit())) {
    if (name_.empty() || !absl::ascii_isalpha(name_[0])) name_ = "task_" + name_;
    DeclareVariables();
  }

  absl::StatusOr<std::string> Print(const std::string& remark) const {
    LR_ASSIGN_OR_RETURN(const std::string launcher, Launcher());
    return fmt::format("{}\n{}\n{}\n{}\n{}", AsComment(Introduction(remark)), Includes(),
                       Declarations(), launcher, Kernels());
  }

 private:
  using Role = Variable::Role;

  // A prefix keeps every name clear of keywords, macros and the launcher's own.
  void Declare(const std::string& name, Role role, const TensorType& type, const char* prefix) {
    std::string identifier = prefix + ToIdentifier(name);
    while (!identifiers_.insert(identifier).second) identifier += '_';
    variables_.push_back({name, role, type, identifier, workspace_bytes_});
  }

  void DeclareVariables() {
    std::set<std::string> updated;
    for (const TaskOutput& output : task_.outputs) {
      if (output.updates) updated.insert(output.name);
    }
    for (const TaskInput& input : task_.inputs) {
      if (updated.contains(input.name)) {
        Declare(input.name, Role::kUpdated, input.type, "inout_");
      } else {
        Declare(input.name, input.value ? Role::kScalar : Role::kInput, input.type, "in_");
      }
    }
    for (const TaskOutput& output : task_.outputs) {
      if (!output.updates) Declare(output.name, Role::kOutput, output.type, "out_");
    }
    for (const proto::Scratch& scratch : plan_.scratch()) {
      const TensorType type = FromProto(scratch.type());
      workspace_bytes_ = CeilDiv(workspace_bytes_, kScratchAlignment) * kScratchAlignment;
      Declare(scratch.name(), Role::kScratch, type, "scratch_");
      workspace_bytes_ += type.bytes();
    }
  }

  absl::StatusOr<const Variable*> Find(const std::string& name) const {
    for (const Variable& variable : variables_) {
      if (variable.name == name) return &variable;
    }
    return absl::InvalidArgumentError(
        fmt::format("the launch plan uses '{}', which task '{}' does not have", name, task_.name));
  }

  std::string Introduction(const std::string& remark) const {
    const int capability = device_.compute_capability();
    return fmt::format(
        R"({task}: CUDA kernels and their launcher, exported by landrace.
{remark}
Made for {device} ({sms} SMs), and for exactly the shapes below. Compile with

  nvcc {flags} -O3 -gencode arch=compute_{arch},code=sm_{arch} -c {name}.cu

or add -shared -Xcompiler -fPIC in place of -c for a library. Then call {name}_launch,
declared below, with the workspace that {name}_workspace_bytes asks for.

It queues the work on `stream`, and neither waits nor allocates. Tensors are row-major, in
device memory and 16-byte aligned, and none that is written may overlap another. A null
pointer gives cudaErrorInvalidValue and a misaligned one cudaErrorMisalignedAddress, before
anything is queued. Calls that may run at the same time need a workspace each.)",
        fmt::arg("task", task_.name), fmt::arg("remark", remark.empty() ? "" : remark + "\n"),
        fmt::arg("device", device_.name()), fmt::arg("sms", device_.sm_count()),
        fmt::arg("arch", fmt::format("{}{}", capability, capability == 90 ? "a" : "")),
        fmt::arg("name", name_), fmt::arg("flags", CompilerFlags()));
  }

  // Those that the kernel was checked and timed with.
  std::string CompilerFlags() const {
    std::vector<std::string> flags = {"-std=c++17"};
    for (const std::string& option : plan_.options()) {
      if (option.starts_with("--std=")) {
        flags[0] = option.substr(1);
      } else {
        flags.push_back(option);
      }
    }
    if (!standard_names_.empty()) flags.emplace_back("--expt-relaxed-constexpr");
    return fmt::format("{}", fmt::join(flags, " "));
  }

  bool Uses(DType dtype) const {
    for (const Variable& variable : variables_) {
      if (variable.role != Role::kScratch && variable.type.dtype == dtype) return true;
    }
    for (const proto::Launch& launch : plan_.launches()) {
      for (const proto::Argument& argument : launch.args()) {
        if (static_cast<DType>(argument.literal().dtype()) == dtype) return true;
      }
    }
    return false;
  }

  std::string Includes() const {
    std::string text;
    if (Uses(DType::kBF16)) text += "#include <cuda_bf16.h>\n";
    if (Uses(DType::kF16)) text += "#include <cuda_fp16.h>\n";
    text += "#include <cuda_runtime.h>\n\n";
    // What the search's compiler gives every kernel unasked.
    std::set<std::string> headers = {"cassert", "cfloat", "climits", "cmath", "cstdint", "cstdio"};
    for (const auto& name : standard_names_) headers.insert(name.second);
    for (const std::string& header : headers) text += fmt::format("#include <{}>\n", header);
    return text;
  }

  std::string Signature() const {
    std::vector<std::pair<std::string, std::string>> lines;  // A parameter and its comment.
    for (const Variable& variable : variables_) {
      if (variable.role == Role::kScratch) continue;
      const bool scalar = variable.role == Role::kScalar;
      lines.emplace_back(
          fmt::format("{}{}{} {},", variable.role == Role::kInput ? "const " : "",
                      CudaTypeName(variable.type.dtype), scalar ? "" : "*", variable.identifier),
          scalar ? "a scalar" : variable.type.ToString());
    }
    lines.emplace_back("void* workspace,", workspace_bytes_ == 0
                                               ? "unused, and may be null"
                                               : fmt::format("{} bytes", workspace_bytes_));
    size_t width = 0;
    for (const auto& line : lines) width = std::max(width, line.first.size());
    std::string text = fmt::format("extern \"C\" cudaError_t {}_launch(\n", name_);
    for (const auto& [parameter, comment] : lines) {
      text += fmt::format("    {:{}}  // {}\n", parameter, width, comment);
    }
    return text + "    cudaStream_t stream)";
  }

  std::string Declarations() const {
    std::string text = fmt::format("namespace {}_kernels {{\n", name_);
    for (int i = 0; i < plan_.launches_size(); ++i) {
      text += fmt::format("const void* landrace_kernel_{}();\n", i);
    }
    return text + fmt::format(
                      "}}  // namespace {0}_kernels\n\n"
                      "extern \"C\" size_t {0}_workspace_bytes() {{ return {1}; }}\n",
                      name_, workspace_bytes_);
  }

  // Checks the caller's pointers, and cuts the workspace up.
  std::string Prologue() const {
    std::vector<std::string> pointers;
    std::string scratch;
    for (const Variable& variable : variables_) {
      if (variable.role == Role::kScratch) {
        scratch += fmt::format("  void* {} = static_cast<char*>(workspace) + {};  // {}\n",
                               variable.identifier, variable.offset, variable.type.ToString());
      } else if (variable.role != Role::kScalar) {
        pointers.push_back(variable.identifier);
      }
    }
    if (workspace_bytes_ > 0) pointers.emplace_back("workspace");
    return fmt::format(R"(  const void* const pointers[] = {{{}}};
  for (const void* pointer : pointers) {{
    if (pointer == nullptr) return cudaErrorInvalidValue;
    if (reinterpret_cast<uintptr_t>(pointer) % 16 != 0) return cudaErrorMisalignedAddress;
  }}
{}  cudaError_t error = cudaSuccess;
)",
                       fmt::join(pointers, ", "), scratch);
  }

  static std::string Checked(const std::string& indent, const std::string& call) {
    return fmt::format("{0}error = {1};\n{0}if (error != cudaSuccess) return error;\n", indent,
                       call);
  }

  // Declares `arguments`, with the literals that it points to.
  absl::StatusOr<std::string> Arguments(const proto::Launch& launch) const {
    if (launch.args().empty()) return "    void** arguments = nullptr;\n";
    std::string text;
    std::vector<std::string> addresses;
    for (const proto::Argument& argument : launch.args()) {
      if (argument.has_literal()) {
        const auto dtype = static_cast<DType>(argument.literal().dtype());
        text += fmt::format("    {} literal_{} = {};\n", CudaTypeName(dtype), addresses.size(),
                            ValueText(dtype, FromProto(argument.literal().value())));
        addresses.push_back(fmt::format("&literal_{}", addresses.size()));
      } else {
        LR_ASSIGN_OR_RETURN(
            const Variable* variable,
            Find(argument.has_tensor() ? argument.tensor() : argument.scalar_input()));
        addresses.push_back("&" + variable->identifier);
      }
    }
    return text + fmt::format("    void* arguments[] = {{{}}};\n", fmt::join(addresses, ", "));
  }

  // Declares `config`.
  static std::string Configuration(const proto::Launch& launch) {
    std::string text = fmt::format(
        "    cudaLaunchConfig_t config = {{dim3({}, {}, {}), dim3({}), {}, stream, nullptr, 0}};\n",
        launch.grid(0).size(), launch.grid(1).size(), launch.grid(2).size(),
        fmt::join(launch.block(), ", "), launch.shared_bytes());
    std::vector<std::pair<std::string, std::string>> attributes;
    if (!launch.cluster().empty()) {
      attributes.emplace_back("ClusterDimension", fmt::format("clusterDim = {{{}}}",
                                                              fmt::join(launch.cluster(), ", ")));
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
  std::string OptIns(const proto::Launch& launch) const {
    int64_t shared_bytes = 0;
    for (const proto::Launch& other : plan_.launches()) {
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

  absl::StatusOr<std::string> Launcher() const {
    std::string text = Signature() + " {\n" + Prologue();
    for (const std::string& name : plan_.zero()) {
      LR_ASSIGN_OR_RETURN(const Variable* variable, Find(name));
      text += Checked("  ", fmt::format("cudaMemsetAsync({}, 0, {}, stream)", variable->identifier,
                                        variable->type.bytes()));
    }
    for (int i = 0; i < plan_.launches_size(); ++i) {
      const proto::Launch& launch = plan_.launches(i);
      LR_ASSIGN_OR_RETURN(const std::string arguments, Arguments(launch));
      text += fmt::format(
          "  {{\n    {}    const void* kernel = {}_kernels::landrace_kernel_{}();\n{}{}{}{}  }}\n",
          AsComment(launch.kernel()), name_, i, OptIns(launch), arguments, Configuration(launch),
          Checked("    ", "cudaLaunchKernelExC(&config, kernel, arguments)"));
    }
    return text + "  return cudaSuccess;\n}\n";
  }

  // The kernel file, and the kernels' addresses, taken where its dims and params are in scope.
  std::string Kernels() const {
    std::string source = plan_.translation_unit() + "\n\n";
    for (int i = 0; i < plan_.launches_size(); ++i) {
      source += fmt::format(
          "const void* landrace_kernel_{}() {{ return reinterpret_cast<const void*>(&{}); }}\n", i,
          plan_.launches(i).kernel());
    }
    return "#pragma nv_diag_suppress 177, 550  // Names that this schedule has no use for.\n" +
           InNamespace(source, name_ + "_kernels");
  }

  const Task& task_;
  const proto::LaunchPlan& plan_;
  const proto::Device& device_;
  std::string name_;
  std::map<std::string, std::string> standard_names_;  // With their headers.
  std::vector<Variable> variables_;                    // The parameters in order, then the scratch.
  std::set<std::string> identifiers_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace

absl::StatusOr<std::string> ExportCuda(const Task& task, const proto::LaunchPlan& plan,
                                       const proto::Device& device, const std::string& remark) {
  if (plan.target() != proto::TARGET_CUDA) {
    return absl::InvalidArgumentError(fmt::format(
        "the kernel for '{}' is OpenCL, so it has no CUDA export: use its .cl file as it is, or "
        "search with --target cuda",
        task.name));
  }
  return CudaExport(task, plan, device).Print(remark);
}

}  // namespace landrace
