// An export reads: the head comment, the launcher, then the kernels. The launcher comes first so
// that no macro or name of the kernel file's can reach it.
#include "exporters/cuda.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_replace.h"
#include "exporters/cuda_launches.h"
#include "exporters/namespacing.h"
#include "fmt/format.h"
#include "fmt/ranges.h"
#include "task/device_code.h"
#include "task/source/system_headers.h"
#include "task/source_text.h"

namespace landrace {
namespace {

// So that the next kernel file starts as it did when it was compiled alone.
std::string UndefiningItsMacros(const std::string& source) {
  const std::string code = device_code::CodeOf(source);
  std::set<std::string_view> macros;
  for (const std::string_view line : front::SplitAt(code, '\n')) {
    if (device_code::DirectiveOf(line) != "define") continue;
    macros.insert(device_code::LeadingWord(front::Trimmed(line.substr(line.find("define") + 6))));
  }
  std::string before;
  std::string after;
  for (const std::string_view macro : macros) {
    before += fmt::format("#pragma push_macro(\"{}\")\n", macro);
    after += fmt::format("#pragma pop_macro(\"{}\")\n", macro);
  }
  return before + source + after;
}

class CudaExport {
 public:
  explicit CudaExport(const std::vector<ExportedTask>& family)
      : first_(family[0]),
        title_(SharedName(family)),
        name_(ExportedName(title_)),
        dim_(DimIdentifier(first_.task)) {
    for (const ExportedTask& winner : family) {
      const std::string number = family.size() > 1 ? fmt::format("_{}", members_.size()) : "";
      members_.emplace_back(winner, name_ + "_kernels" + number);
      for (const auto& name : front::StandardNamesIn(winner.plan.translation_unit())) {
        standard_headers_.insert(name.second);
      }
    }
  }

  absl::StatusOr<std::string> Print() const {
    LR_ASSIGN_OR_RETURN(const std::string launcher, Launcher());
    return fmt::format("{}\n{}\n{}\n{}\n{}", AsComment(Introduction()), Includes(), Declarations(),
                       launcher, Kernels());
  }

 private:
  using Role = CudaVariable::Role;

  std::string Introduction() const {
    const int capability = first_.device.compute_capability();
    std::string remarks;
    for (const CudaLaunches& member : members_) {
      if (!member.winner().remark.empty()) remarks += member.winner().remark + "\n";
    }
    return fmt::format(
        R"({task}: CUDA kernels and their launcher, exported by landrace.
{remarks}
Made for {device} ({sms} SMs), and for exactly the shapes below. Compile with

  nvcc {flags} -O3 -gencode arch=compute_{arch},code=sm_{arch} -c {name}.cu

or add -shared -Xcompiler -fPIC in place of -c for a library. Then call {name}_launch,
declared below, with the workspace that {name}_workspace_bytes asks for.

It queues the work on `stream`, and neither waits nor allocates. Tensors are row-major, in
device memory and 16-byte aligned, and none that is written may overlap another. A null
pointer gives cudaErrorInvalidValue and a misaligned one cudaErrorMisalignedAddress, before
anything is queued. Calls that may run at the same time need a workspace each.{range})",
        fmt::arg("task", title_), fmt::arg("remarks", remarks),
        fmt::arg("device", first_.device.name()), fmt::arg("sms", first_.device.sm_count()),
        fmt::arg("arch", fmt::format("{}{}", capability, capability == 90 ? "a" : "")),
        fmt::arg("name", name_), fmt::arg("flags", CompilerFlags()),
        fmt::arg("range", dim_.empty() ? ""
                                       : "\nA size that no kernel serves gives "
                                         "cudaErrorInvalidValue too."));
  }

  // Those that the kernel was checked and timed with.
  std::string CompilerFlags() const {
    std::vector<std::string> flags = {"-std=c++17"};
    for (const std::string& option : first_.plan.options()) {
      if (option.starts_with("--std=")) {
        flags[0] = option.substr(1);
      } else {
        flags.push_back(option);
      }
    }
    if (!standard_headers_.empty()) flags.emplace_back("--expt-relaxed-constexpr");
    return fmt::format("{}", fmt::join(flags, " "));
  }

  bool Uses(DType dtype) const {
    for (const CudaLaunches& member : members_) {
      for (const CudaVariable& variable : member.variables()) {
        if (variable.role != Role::kScratch && variable.dtype == dtype) return true;
      }
      for (const proto::Launch& launch : member.winner().plan.launches()) {
        for (const proto::Argument& argument : launch.args()) {
          if (static_cast<DType>(argument.literal().dtype()) == dtype) return true;
        }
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
    headers.insert(standard_headers_.begin(), standard_headers_.end());
    if (!dim_.empty()) headers.insert("algorithm");
    for (const std::string& header : headers) text += fmt::format("#include <{}>\n", header);
    return text;
  }

  std::string Signature() const {
    std::vector<std::pair<std::string, std::string>> lines;  // A parameter and its comment.
    for (const CudaVariable& variable : members_.back().variables()) {
      if (variable.role == Role::kScratch) continue;
      const bool scalar = variable.role == Role::kScalar;
      lines.emplace_back(
          fmt::format("{}{}{} {},", variable.role == Role::kInput ? "const " : "",
                      CudaTypeName(variable.dtype), scalar ? "" : "*", variable.identifier),
          scalar ? "a scalar" : variable.description);
    }
    std::string workspace = members_[0].workspace_bytes();
    workspace = workspace == "0" ? "unused, and may be null" : workspace + " bytes";
    if (!dim_.empty()) {
      lines.emplace_back(fmt::format("int64_t {},", dim_),
                         fmt::format("{} to {}", first_.task.run_time->low(),
                                     members_.back().winner().task.run_time->high()));
      workspace = fmt::format("{}_workspace_bytes({}) bytes", name_, dim_);
    }
    lines.emplace_back("void* workspace,", workspace);
    size_t width = 0;
    for (const auto& line : lines) width = std::max(width, line.first.size());
    std::string text = fmt::format("extern \"C\" cudaError_t {}_launch(\n", name_);
    for (const auto& [parameter, comment] : lines) {
      text += fmt::format("    {:{}}  // {}\n", parameter, width, comment);
    }
    return text + "    cudaStream_t stream)";
  }

  std::string Serves(const CudaLaunches& member) const {
    const proto::RunTimeDim& dim = *member.winner().task.run_time;
    return fmt::format("{1} <= {0} && {0} <= {2}", dim_, dim.low(), dim.high());
  }

  std::string Declarations() const {
    std::string text;
    for (const CudaLaunches& member : members_) {
      text += fmt::format("namespace {} {{\n", member.space());
      for (int i = 0; i < member.winner().plan.launches_size(); ++i) {
        text += fmt::format("const void* landrace_kernel_{}();\n", i);
      }
      text += fmt::format("}}  // namespace {}\n\n", member.space());
    }
    text += fmt::format("extern \"C\" size_t {}_workspace_bytes(", name_);
    if (dim_.empty())
      return text + fmt::format(") {{ return {}; }}\n", members_[0].workspace_bytes());
    text += fmt::format("int64_t {}) {{\n", dim_);
    for (const CudaLaunches& member : members_) {
      text += fmt::format("  if ({}) return {};\n", Serves(member), member.workspace_bytes());
    }
    return text + "  return 0;\n}\n";
  }

  absl::StatusOr<std::string> Launcher() const {
    std::string text = Signature() + " {\n";
    for (const CudaLaunches& member : members_) {
      LR_ASSIGN_OR_RETURN(const std::string statements, member.Statements());
      if (dim_.empty()) return text + statements + "}\n";
      text += fmt::format("  if ({}) {{\n  {}}}\n", Serves(member),
                          absl::StrReplaceAll(statements, {{"\n", "\n  "}}));
    }
    return text + "  return cudaErrorInvalidValue;\n}\n";
  }

  // Each kernel file, and the kernels' addresses, taken where its dims and params are in scope.
  std::string Kernels() const {
    std::string text =
        "#pragma nv_diag_suppress 177, 550  // Names that this schedule has no use for.\n";
    for (const CudaLaunches& member : members_) {
      const proto::LaunchPlan& plan = member.winner().plan;
      std::string source = plan.translation_unit() + "\n\n";
      for (int i = 0; i < plan.launches_size(); ++i) {
        source += fmt::format(
            "const void* landrace_kernel_{}() {{ return reinterpret_cast<const void*>(&{}); }}\n",
            i, plan.launches(i).kernel());
      }
      source = InNamespace(source, member.space());
      text += &member == &members_.back() ? source : UndefiningItsMacros(source) + "\n";
    }
    return text;
  }

  const ExportedTask& first_;
  std::string title_;
  std::string name_;
  std::string dim_;
  std::vector<CudaLaunches> members_;
  std::set<std::string> standard_headers_;  // Of the C++ library's names that the kernels use.
};

}  // namespace

absl::StatusOr<std::string> ExportCuda(const std::vector<ExportedTask>& family) {
  for (const ExportedTask& winner : family) {
    if (winner.plan.target() == proto::TARGET_CUDA) continue;
    return absl::InvalidArgumentError(fmt::format(
        "the kernel for '{}' is OpenCL, so it has no CUDA export: use its .cl file as it is, or "
        "search with --target cuda",
        winner.task.name));
  }
  return CudaExport(family).Print();
}

}  // namespace landrace
