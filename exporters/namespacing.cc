#include "exporters/namespacing.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_replace.h"
#include "fmt/format.h"
#include "task/device_code.h"
#include "task/source/outline.h"

namespace landrace {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Functions of the toolkit that kernel files overload, for vectors or for floats' atomics.
constexpr std::string_view kToolkitFunctions =
    " abs ceil ceilf cos cosf erf erff exp exp2 exp2f expf fabs fabsf floor floorf fma fmaf fmax"
    " fmaxf fmin fminf fmod fmodf isfinite isinf isnan log log1p log1pf log2 log2f logf max min pow"
    " powf round roundf rsqrt rsqrtf sin sinf sqrt sqrtf tanh tanhf atomicAdd atomicAnd atomicCAS"
    " atomicExch atomicMax atomicMin atomicOr atomicSub atomicXor make_float2 make_float3"
    " make_float4 make_double2 make_double3 make_int2 make_int3 make_int4 make_uint2 make_uint3"
    " make_uint4 __ldg __ldcs __stcs __shfl_sync __shfl_up_sync __shfl_down_sync __shfl_xor_sync ";

std::string_view WordAt(std::string_view text, size_t start) {
  return device_code::LeadingWord(text.substr(start));
}

size_t SkipSpace(std::string_view text, size_t at) {
  return std::min(text.find_first_not_of(" \t\r\n", at), text.size());
}

// A __device__ function that is only declared is one of the compiler's, and keeps its C name.
bool DeclaresBuiltIn(std::string_view code) {
  const size_t end = code.find_first_of(";{");
  return end != kNowhere && code[end] == ';' && code.substr(0, end).find("__device__") != kNowhere;
}

class NamespaceMover {
 public:
  NamespaceMover(std::string_view source, const std::string& name)
      : source_(source),
        code_(device_code::CodeOf(source)),
        open_(fmt::format("namespace {} {{\n", name)),
        close_(fmt::format("}}  // namespace {}\n", name)) {}

  std::string Run() {
    for (size_t start = 0; start < code_.size();) {
      const size_t end = std::min(code_.find('\n', start), code_.size());
      MoveLine(start, end);
      start = end + 1;
    }
    // An overload inside a namespace would hide the toolkit's own.
    std::string usings;
    for (const std::string& name : overloaded_) usings += fmt::format("using ::{};\n", name);
    const std::string reach = NamesItselfAsGlobal()
                                  ? open_ + "}\nusing " + open_.substr(0, open_.size() - 3) + ";\n"
                                  : "";
    return reach + absl::StrReplaceAll(open_ + usings + moved_ + close_, {{open_ + close_, ""}});
  }

 private:
  // Whether it has `::name` for something of its own, which only a using-directive can then find.
  bool NamesItselfAsGlobal() const {
    const front::LexedSource source(source_);
    const auto outline = front::Outline(source);
    if (!outline) return false;
    std::set<std::string_view> own;
    for (const front::Outlined& found : *outline)
      own.insert(found.names.begin(), found.names.end());
    const front::Lexemes& tokens = source.tokens();
    for (size_t i = 1; i + 1 < tokens.size(); ++i) {
      const bool qualified = tokens[i - 1].end() == tokens[i].at &&
                             (tokens[i - 1].is_name() || tokens[i - 1].text == ">");
      if (tokens[i].text == "::" && !qualified && own.contains(tokens[i + 1].text)) return true;
    }
    return false;
  }

  void MoveLine(size_t start, size_t end) {
    const std::string_view line = std::string_view(code_).substr(start, end - start);
    const size_t first = SkipSpace(line, 0);
    const bool is_directive = first < line.size() && line[first] == '#';
    const std::string_view directive = is_directive ? WordAt(line, SkipSpace(line, first + 1)) : "";
    if (directive == "line") return;
    // Host code that was left out leaves many of them.
    if (start == end && moved_.ends_with("\n\n\n")) return;

    const bool outside = directive == "include" && depth_ == 0;
    if (outside) moved_ += close_;
    for (size_t at = start; at < end;) {
      if (!is_directive && code_[at] == '{') ++depth_;
      if (!is_directive && code_[at] == '}') --depth_;
      at = MoveToken(at);
    }
    moved_ += '\n';
    if (outside) moved_ += open_;
  }

  // Copies one word or character, and returns where the next begins.
  size_t MoveToken(size_t at) {
    const std::string_view word = WordAt(code_, at);
    const size_t end = at + std::max<size_t>(word.size(), 1);
    const std::string_view rest = std::string_view(code_).substr(end);
    if (word == "extern") {
      const size_t linkage = SkipSpace(source_, end);
      if (source_.substr(linkage).starts_with("\"C\"") && !DeclaresBuiltIn(rest)) {
        const bool block = rest.substr(SkipSpace(rest, 0)).starts_with('{');
        if (block) moved_ += "extern \"C++\"";
        return linkage + (!block && source_.substr(linkage).starts_with("\"C\" ") ? 4 : 3);
      }
    }
    if (depth_ <= 1 && !word.empty() && rest.starts_with('(') && IsDefinition(rest) &&
        kToolkitFunctions.find(fmt::format(" {} ", word)) != kNowhere) {
      overloaded_.emplace(word);
    }
    moved_ += source_.substr(at, end - at);
    return end;
  }

  // Whether a body follows the parentheses that `code` starts with.
  static bool IsDefinition(std::string_view code) {
    int open = 0;
    for (size_t at = 0; at < code.size(); ++at) {
      if (code[at] == '(') ++open;
      if (code[at] == ')' && --open == 0) {
        const std::string_view next = code.substr(SkipSpace(code, at + 1));
        return next.starts_with('{') || next.starts_with("noexcept");
      }
    }
    return false;
  }

  const std::string_view source_;
  const std::string code_;  // CodeOf(source_), position for position.
  const std::string open_;
  const std::string close_;
  std::string moved_;
  std::set<std::string> overloaded_;
  int depth_ = 0;  // Of braces.
};

}  // namespace

std::string InNamespace(std::string_view source, const std::string& name) {
  return NamespaceMover(source, name).Run();
}

}  // namespace landrace
