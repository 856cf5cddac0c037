#include "generator/kernel_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_set>

namespace landrace {
namespace {

// Keywords, types and macros of C++, CUDA and OpenCL C, the functions that kernels call, and the
// printers' own variables. Trailing digits do not count, which covers float4 and vload8.
constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl "
    "complex"
    " concept const const_cast constant consteval constexpr constinit continue decltype default "
    "delete"
    " do double dynamic_cast else enum explicit export extern false float for friend generic "
    "global goto"
    " half if imaginary inline int kernel local long mutable namespace new noexcept not not_eq "
    "nullptr"
    " operator or or_eq pipe private protected public quad read_only read_write register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert "
    "static_cast"
    " struct switch template this thread_local throw true try typedef typeid typename typeof uchar "
    "uint"
    " ulong uniform union unsigned ushort using vec_step virtual void volatile while write_only xor"
    " xor_eq assert errno linux stderr stdin stdout unix math_errhandling"
    " acos acosf asin asinf atan atanf atan2f ceil ceilf cos cosf cosh coshf erf erfc erfcf erff "
    "exp"
    " expf expm expm1f fabs fabsf floor floorf fmod fmodf log log1p log1pf logf pow powf rint rintf"
    " rsqrt rsqrtf sin sinf sinh sinhf sqrt sqrtf tan tanf tanh tanhf trunc truncf"
    " barrier bf exchange f load_tail look_back maximum minimum shared_bytes store vload vstore "
    "widen"
    " a at b band block chunk column e end first first_row turn i k lane line live part row start "
    "step thread "
    "tile ";

constexpr std::array<std::string_view, 15> kReservedPrefixes = {
    "as_",  "cl_",      "cluster_", "convert_", "copy_", "fast_",  "floor_", "from_",
    "get_", "maximum_", "minimum_", "tile_",    "to_",   "vload_", "vstore_"};

std::unordered_set<std::string_view> ReservedWordSet() {
  std::unordered_set<std::string_view> words;
  for (std::string_view rest = kReservedWords.substr(1); !rest.empty();) {
    const size_t end = rest.find(' ');
    words.insert(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  return words;
}

bool IsReserved(std::string_view name) {
  static const std::unordered_set<std::string_view> words = ReservedWordSet();
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  // Constants and macros have capitals, and OpenCL's opaque types end in _t.
  return std::any_of(name.begin(), name.end(), [](unsigned char c) { return std::isupper(c); }) ||
         name.ends_with("_t") || name.find("_lanes") != std::string::npos ||
         name.find("_cluster") != std::string::npos || name.find("_copies") != std::string::npos ||
         std::any_of(kReservedPrefixes.begin(), kReservedPrefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); }) ||
         words.contains(stem);
}

std::string Legal(const std::string& hint) {
  std::string name;
  for (unsigned char c : hint) {
    const char kept = std::isalnum(c) && c < 128 ? static_cast<char>(c) : '_';
    if (kept != '_' || (!name.empty() && name.back() != '_')) name += kept;
  }
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0]))) name = "t" + name;
  return IsReserved(name) ? name + (name.back() == '_' ? "v_" : "_") : name;
}

}  // namespace

KernelWriter::KernelWriter(Dialect& dialect, Storage& storage, bool wide_indices)
    : dialect_(dialect),
      storage_(storage),
      index_type_(dialect.Type(wide_indices ? DType::kI64 : DType::kI32)),
      scopes_(1) {
  scopes_.reserve(16);
  body_.reserve(4096);
}

void KernelWriter::Line(const std::string& text) {
  if (!text.empty()) body_.append(2 * scopes_.size(), ' ').append(text);
  body_ += '\n';
}

std::string KernelWriter::Constant(const std::string& name, int64_t value) {
  const std::pair constant(name, value);
  if (std::find(constants_.begin(), constants_.end(), constant) == constants_.end()) {
    constants_.push_back(constant);
  }
  return name;
}

void KernelWriter::DeclareIndex(const std::string& name, const std::string& value) {
  Line(fmt::format("const {} {} = {};", index_type_, name, value));
}

std::string KernelWriter::Fresh(const std::string& hint) {
  const std::string stem = Legal(hint);
  const auto visible = [&](const std::string& name) {
    return std::any_of(scopes_.begin(), scopes_.end(),
                       [&](const Names& scope) { return scope.taken.contains(name); });
  };
  std::string name = stem;
  for (int suffix = 2; visible(name); ++suffix) {
    name = fmt::format("{}{}{}", stem, stem.size() == 1 || stem.back() == '_' ? "" : "_", suffix);
  }
  scopes_.back().taken.insert(name);
  ever_taken_.insert(name);
  return name;
}

// A parameter is visible everywhere, so its name must be new to the whole kernel.
std::string KernelWriter::NewParameter(const std::string& hint) {
  std::string name = Legal(hint);
  while (!ever_taken_.insert(name).second) name = Legal(name + "_in");
  scopes_.front().taken.insert(name);
  return name;
}

std::string KernelWriter::RunTimeSize() {
  if (size_parameter_.empty()) size_parameter_ = NewParameter(storage_.scale.dim);
  return size_parameter_;
}

std::string KernelWriter::Count(const std::string& name, int64_t fixed,
                                const GrowingCount& growing) {
  if (growing.each == 0) return Constant(name, fixed);
  std::string text = RunTimeSize();
  if (growing.each % growing.over != 0) {
    text = fmt::format("({} * {} + {}) / {}", text, growing.each, growing.over - 1, growing.over);
  } else if (growing.each > growing.over) {
    text += fmt::format(" * {}", growing.each / growing.over);
  }
  counts_[name] = text;
  return name;
}

std::string KernelWriter::Parameter(int tensor, bool written) {
  if (written) written_.insert(tensor);
  const auto [place, added] = parameters_.try_emplace(tensor);
  if (added) {
    const Tensor& found = storage_.tensors[tensor];
    std::string name = found.name;
    if (found.role == Tensor::Role::kOutput) name += "_out";
    if (found.role == Tensor::Role::kScratch) name += "_scratch";
    place->second = NewParameter(name);
  }
  return place->second;
}

void KernelWriter::Nested(const Body& body) {
  scopes_.emplace_back();
  body();
  scopes_.pop_back();
}

void KernelWriter::Scope(const std::string& head, const Body& body, const std::string& end) {
  Line(head.empty() ? "{" : head + " {");
  Nested(body);
  Line(end);
}

void KernelWriter::If(const std::string& condition, const Body& body, const Body& otherwise) {
  if (condition.empty()) return body();
  Line(fmt::format("if ({}) {{", condition));
  Nested(body);
  if (otherwise) {
    Line("} else {");
    Nested(otherwise);
  }
  Line("}");
}

void KernelWriter::Repeat(const std::string& counter, int64_t count, const std::string& bound,
                          const Body& body) {
  if (count == 1) return body();
  Line("#pragma unroll");
  Scope(fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", index_type_, counter,
                    bound.empty() ? std::to_string(count) : Constant(bound, count)),
        body);
}

const Expression* KernelWriter::Find(ValueId id) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->values.find(id); found != scope->values.end())
      return &found->second;
  }
  return nullptr;
}

PrintedKernel KernelWriter::Finish(const std::string& name, const std::string& comment,
                                   const Layout& layout) {
  PrintedKernel kernel{.name = name,
                       .blocks = layout.blocks,
                       .threads = layout.threads + layout.helpers,
                       .shared_bytes = layout.shared_bytes};
  std::vector<std::string> parameters;
  for (const auto& [tensor, parameter] : parameters_) {
    const Tensor& found = storage_.tensors[tensor];
    parameters.push_back(
        fmt::format("{} {}",
                    found.role == Tensor::Role::kScalar
                        ? "const " + dialect_.ScalarType(found.type.dtype)
                        : dialect_.Pointer(found.type.dtype, written_.contains(tensor)),
                    parameter));
    kernel.tensors.push_back(tensor);
  }
  if (!size_parameter_.empty()) {
    parameters.push_back(fmt::format("const {} {}", index_type_, size_parameter_));
    kernel.size_argument = layout.wide_indices ? "i64" : "i32";
  }
  kernel.text = fmt::format("{}{} {}(\n    {}) {{\n", comment,
                            dialect_.KernelHead(kernel.threads, layout.min_blocks_per_sm), name,
                            fmt::join(parameters, ",\n    "));
  for (const auto& [constant, value] : constants_) {
    kernel.text += "  " + dialect_.Constant(constant, value, value >= int64_t{1} << 31) + '\n';
  }
  for (const auto& [count, value] : counts_) {
    kernel.text += fmt::format("  const {} {} = {};\n", index_type_, count, value);
  }
  kernel.text.append(body_).append("}\n");
  return kernel;
}

std::string AllOf(const std::vector<std::string>& conditions) {
  std::string text;
  for (const std::string& condition : conditions) {
    if (!condition.empty()) text += (text.empty() ? "" : " && ") + condition;
  }
  return text;
}

}  // namespace landrace
