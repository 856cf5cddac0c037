#include "exporters/namespacing.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "fmt/format.h"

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

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

std::string_view WordAt(std::string_view text, size_t start) {
  size_t end = start;
  while (end < text.size() && IsWordCharacter(text[end])) ++end;
  return text.substr(start, end - start);
}

size_t SkipSpace(std::string_view text, size_t at) {
  return std::min(text.find_first_not_of(" \t\r\n", at), text.size());
}

// The length of the backslash and line break at `at`, or 0.
size_t ContinuationLength(std::string_view text, size_t at) {
  if (text.substr(at).starts_with("\\\n")) return 2;
  return text.substr(at).starts_with("\\\r\n") ? 3 : 0;
}

// Just past the next `closing`, or the end of the text.
size_t Past(std::string_view text, std::string_view closing, size_t from) {
  const size_t found = text.find(closing, from);
  return found == kNowhere ? text.size() : found + closing.size();
}

// The first `closing` or line break that no backslash escapes.
size_t FindUnescaped(std::string_view text, char closing, size_t at) {
  while (at < text.size() && text[at] != closing && text[at] != '\n') {
    const bool escape = text[at] == '\\' && closing != '\n';
    at += std::max<size_t>(ContinuationLength(text, at), escape ? 2 : 1);
  }
  return std::min(at, text.size());
}

// The end of the comment, literal or line continuation that starts at `at`, or `at` if none does.
size_t EndOfNonCode(std::string_view text, size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("//")) return FindUnescaped(text, '\n', at);
  if (rest.starts_with("/*")) return Past(text, "*/", at + 2);
  if (rest.starts_with("R\"")) {
    return Past(text, fmt::format("){}\"", rest.substr(2, rest.find('(') - 2)), at + 2);
  }
  if (rest[0] == '"' || rest[0] == '\'') {
    const size_t end = FindUnescaped(text, rest[0], at + 1);
    return end < text.size() && text[end] == rest[0] ? end + 1 : end;
  }
  return at + ContinuationLength(text, at);
}

// The text with all that is not code turned into spaces, so that each line left is a logical one.
std::string CodeOf(std::string_view text) {
  std::string code(text);
  for (size_t at = 0; at < text.size();) {
    if (const size_t end = EndOfNonCode(text, at); end > at) {
      code.replace(at, end - at, end - at, ' ');
      at = end;
    } else if (absl::ascii_isdigit(text[at])) {  // The quote in 1'000 opens no literal.
      while (at < text.size() && (IsWordCharacter(text[at]) || text[at] == '\'')) ++at;
    } else {
      at += std::max<size_t>(WordAt(text, at).size(), 1);
    }
  }
  return code;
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
        code_(CodeOf(source)),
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
    return absl::StrReplaceAll(open_ + usings + moved_ + close_, {{open_ + close_, ""}});
  }

 private:
  void MoveLine(size_t start, size_t end) {
    const std::string_view line = std::string_view(code_).substr(start, end - start);
    const size_t first = SkipSpace(line, 0);
    const bool is_directive = first < line.size() && line[first] == '#';
    const std::string_view directive = is_directive ? WordAt(line, SkipSpace(line, first + 1)) : "";
    if (directive == "line") return;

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
