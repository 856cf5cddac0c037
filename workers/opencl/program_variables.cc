#include "workers/opencl/program_variables.h"

#include <fmt/format.h>

#include <optional>

#include "task/source/lexed_source.h"

namespace landrace {
namespace {

using front::BracketStep;
using front::IsAmong;

size_t PastBrackets(const Tokens& tokens, size_t i) {
  for (int depth = 0; i < tokens.size(); ++i) {
    depth += BracketStep(tokens[i]);
    if (depth == 0) break;
  }
  return i + 1;
}

// The first variable of the declaration that starts at `i`, if it is outside the constant address
// space and not const. `fixed_types` are the typedefs that are either, and may grow.
std::optional<std::string> MutableVariableAt(const Tokens& tokens, size_t i,
                                             std::string& fixed_types) {
  std::string name;
  bool fixed = false;
  bool is_typedef = false;
  for (; i < tokens.size() && !IsAmong(tokens[i], " ; = , "); ++i) {
    const std::string& token = tokens[i];
    if (token == "__attribute__" || token == "_Pragma") {
      i = PastBrackets(tokens, i + 1) - 1;
    } else if (token == "(" && !name.empty() && i + 1 < tokens.size() && tokens[i + 1] != "*") {
      return std::nullopt;  // A function.
    } else if (token == "[" || token == "{") {
      i = PastBrackets(tokens, i) - 1;
    } else if (IsAmong(token, " struct union enum ") && i + 1 < tokens.size()) {
      i += IsIdentifier(tokens[i + 1]) && tokens[i + 1] != "__attribute__" ? 1 : 0;
    } else if (IsIdentifier(token)) {
      name = token;
    }
    is_typedef |= token == "typedef";
    fixed = (fixed && token != "*") || IsAmong(token, fixed_types);
  }
  if (is_typedef && fixed) fixed_types += name + ' ';
  if (is_typedef || fixed || name.empty() || i >= tokens.size()) return std::nullopt;
  return name;
}

bool PlacesInSection(const Tokens& tokens, size_t i) {
  if (i > 0 && tokens[i] == "section" && tokens[i - 1] == "clang") return true;  // A #pragma.
  if (tokens[i] != "__attribute__" && tokens[i] != "__attribute") return false;
  for (const size_t end = std::min(PastBrackets(tokens, i + 1), tokens.size()); i < end; ++i) {
    if (IsAmong(tokens[i], " section __section__ ")) return true;
  }
  return false;
}

}  // namespace

absl::Status RefuseSections(const Tokens& tokens) {
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (!PlacesInSection(tokens, i)) continue;
    return absl::FailedPreconditionError(
        "a `section` could make a table mutable, and so carry results from one run to the next");
  }
  return absl::OkStatus();
}

absl::Status RefuseProgramVariables(const Tokens& tokens) {
  std::string fixed_types = " const constant __constant sampler_t ";
  for (const Declaration& declaration : SplitDeclarations(tokens)) {
    const Tokens& words = declaration.tokens;
    for (size_t i = 0; i < words.size(); ++i) {
      if (i > 0 && words[i] != "static") continue;
      size_t start = i;
      while (start > 0 && IsIdentifier(words[start - 1])) --start;
      if (const auto name = MutableVariableAt(words, start, fixed_types)) {
        return absl::FailedPreconditionError(fmt::format(
            "`{}` is a mutable global variable, which could carry results from one run to the "
            "next. "
            "Make it __constant, or pass it as an argument, from `scratch` (and `zero`)",
            *name));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace landrace
