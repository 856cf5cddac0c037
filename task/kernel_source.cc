#include "task/kernel_source.h"

#include <fmt/format.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "task/device_code.h"
#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

using device_code::LeadingWord;

// Keywords, types and functions of CUDA, OpenCL or the C library that are plausible names for a
// dim. Such a dim is declared under another name, which a macro maps it to.
constexpr std::string_view kTakenNames =
    " abs access all any barrier ceil clamp class clock constant cross degrees distance div dot exp"
    " floor fract gamma generic global half index j0 j1 jn kernel length link local log mad max min"
    " mix norm normalize pipe pow prefetch private radians rand random read remainder rotate round"
    " select shuffle sign signal step time write y0 y1 yn ";

constexpr std::string_view kIntegerWords = " int unsigned long short bool char uint ulong auto ";

bool IsListed(std::string_view list, std::string_view word) {
  return list.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

std::string IntegerLiteral(int64_t value, bool opencl) {
  const std::string_view suffix = value > INT32_MIN && value <= INT32_MAX ? ""
                                  : opencl                                ? "L"
                                                                          : "LL";
  return value < 0 ? fmt::format("({}{})", value, suffix) : fmt::format("{}{}", value, suffix);
}

std::string ConstantDeclaration(const std::string& name, int64_t value, bool opencl) {
  const std::string literal = IntegerLiteral(value, opencl);
  const bool is_int = literal.find('L') == std::string::npos;
  if (!opencl) {
    return fmt::format("[[maybe_unused]] constexpr {} {} = {};\n", is_int ? "int" : "long long",
                       name, literal);
  }
  return is_int ? fmt::format("enum {{ {} = {} }};\n", name, literal)
                : fmt::format("__constant long {} = {};\n", name, literal);
}

std::string FileNameLiteral(std::string name) {
  for (char& c : name) {
    // A question mark could start a trigraph.
    if (c == '"' || c == '\\' || c == '?' || absl::ascii_iscntrl(c)) c = '_';
  }
  return '"' + name + '"';
}

}  // namespace

KernelSource::KernelSource(const proto::Kernel& kernel, const Task&)
    : text_(NormalizeSource(kernel.source())), code_(device_code::CodeOf(text_)) {
  for (std::string_view rest = code_; !rest.empty();) {
    const bool pair = rest.starts_with("::") || rest.starts_with("->") || rest.starts_with("##");
    const size_t length = pair ? 2 : device_code::WordLength(rest);
    if (!absl::ascii_isspace(rest[0])) words_.emplace_back(rest.substr(0, length));
    rest.remove_prefix(length);
  }
}

bool KernelSource::MayDefine(std::string_view name) const {
  return std::any_of(words_.begin(), words_.end(),
                     [&](const std::string& word) { return word == name || word == "##"; });
}

std::vector<std::string> KernelSource::KernelNames() const {
  std::vector<std::string> names;
  bool marked = false;
  for (size_t i = 0; i + 1 < words_.size(); ++i) {
    const std::string& word = words_[i];
    if (word == "__global__" || word == "__kernel" || word == "kernel") marked = true;
    if (marked && words_[i + 1] == "(" && rules::IsIdentifier(word) && !word.starts_with("__") &&
        word != "reqd_work_group_size") {
      names.push_back(word);
      marked = false;
    }
  }
  return names;
}

KernelSource::Uses KernelSource::UsesOf(std::string_view name) const {
  Uses uses;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] != name) continue;
    const std::string before = i > 0 ? words_[i - 1] : ";";
    const std::string after = i + 1 < words_.size() ? words_[i + 1] : ";";
    if (before == "." || before == "->") continue;
    uses.as_value |= after != "(" || !IsListed(kTakenNames, name);
    uses.as_type |=
        rules::IsIdentifier(after) || IsListed(" const global __global ", before) ||
        (after == "*" && i + 2 < words_.size() && IsListed(" ) > __restrict__ ", words_[i + 2]));
    uses.defined |= before == "define" && (i < 4 || words_[i - 4] != "ifndef");
    uses.declared |= IsListed(kIntegerWords, before) || before.ends_with("_t");
  }
  return uses;
}

std::string KernelSource::WithGuards(const Guard& includes, const Guard& conditions) const {
  std::string result;
  int line = 1;
  for (size_t start = 0, end = 0; start < text_.size(); start = end + 1) {
    end = std::min(code_.find('\n', start), text_.size());
    const std::string_view code = Trimmed(std::string_view(code_).substr(start, end - start));
    const std::string_view directive =
        code.starts_with('#') ? LeadingWord(Trimmed(code.substr(1))) : "";
    Guard guard;
    if (directive == "include") guard = includes;
    if (directive.starts_with("if")) guard = conditions;
    // A branch that is skipped skips its #line too, so each later branch needs one.
    if (directive.starts_with("el") || directive == "endif") guard.after = conditions.after;
    const bool renumber =
        !guard.after.empty() ||
        (!includes.after.empty() && (directive.starts_with("el") || directive == "endif"));
    if (!guard.before.empty()) result += fmt::format("{}#line {}\n", guard.before, line);
    result += text_.substr(start, end - start);
    result += '\n';
    line += 1 + CountLineBreaks(text_.substr(start, end - start));
    if (renumber) result += fmt::format("{}#line {}\n", guard.after, line);
  }
  return result;
}

// A param is a macro, which is hidden from included headers. But if the code declares that name
// itself, as in `template <int BLOCK>`, it is a constant, and a macro only while an #if is read.
std::string KernelSource::TranslationUnit(bool opencl, const std::string& file_name,
                                          const Sizes& constants, const Sizes& params) const {
  std::string declarations;
  Guard includes;
  Guard conditions;
  const auto add_macro = [&](const std::string& name, const std::string& value) {
    includes.before += fmt::format("#undef {}\n", name);
    includes.after += fmt::format("#define {} {}\n", name, value);
  };
  const auto add_condition_macro = [&](const std::string& name, int64_t value) {
    conditions.before += fmt::format("#define {} {}\n", name, IntegerLiteral(value, opencl));
    conditions.after += fmt::format("#undef {}\n", name);
  };
  for (const auto& [name, value] : constants) {
    const Uses uses = UsesOf(name);
    const bool taken = IsListed(kTakenNames, name);
    if (!uses.as_value || (taken && uses.as_type)) continue;
    declarations += ConstantDeclaration(taken ? "landrace_" + name : name, value, opencl);
    if (taken) {
      add_macro(name, "landrace_" + name);
    } else if (!uses.defined) {
      add_condition_macro(name, value);
    }
  }
  for (const auto& [name, value] : params) {
    const Uses uses = UsesOf(name);
    if (uses.declared) {
      declarations += ConstantDeclaration(name, value, opencl);
      add_condition_macro(name, value);
    } else if (uses.as_value) {
      add_macro(name, IntegerLiteral(value, opencl));
    }
  }
  // The macros end with the file, so that text can be appended to it.
  return fmt::format("{}{}#line 1 {}\n{}{}", declarations, includes.after,
                     FileNameLiteral(file_name), WithGuards(includes, conditions), includes.before);
}

}  // namespace landrace::front
