#include "task/source/macro_meanings.h"

#include <algorithm>

namespace landrace::front {
namespace {

constexpr int kMaxMacroDepth = 64;

constexpr std::string_view kAttributeWords =
    " __launch_bounds__ __attribute__ __align__ __builtin_align__ alignas decltype __declspec"
    " __cluster_dims__ __maxnreg__ __typeof__ typeof requires explicit _Pragma ";

}  // namespace

bool MacroMeanings::MarksDevice(std::string_view word, int depth) {
  if (IsAmong(word, " __device__ __global__ __constant__ __shared__ __managed__ ")) return true;
  const std::vector<MacroDefinition>& macros = source_.DefinitionsOf(word);
  if (macros.empty()) {
    // The toolkit's own macros, such as _CCCL_HOST_DEVICE.
    return word.starts_with('_') && (word.find("DEVICE") != std::string_view::npos ||
                                     word.starts_with("_CG_") || word == "_CCCL_API");
  }
  const auto [known, is_new] = marks_device_.emplace(word, false);
  if (!is_new || depth > kMaxMacroDepth) return known->second;
  for (const MacroDefinition& macro : macros) {
    for (const Lexeme& token : macro.body) {
      if (MarksDevice(token.text, depth + 1)) return known->second = true;
    }
  }
  return false;
}

bool MacroMeanings::EndsItself(std::string_view word, int depth) {
  const auto [known, is_new] = ends_itself_.emplace(word, false);
  if (!is_new || depth > kMaxMacroDepth) return known->second;
  for (const MacroDefinition& macro : source_.DefinitionsOf(word)) {
    if (macro.body.empty()) continue;
    const std::string_view last = macro.body.back().text;
    if (IsAmong(last, " ; { } ") || (last == ")" && EndsItself(macro.body[0].text, depth + 1))) {
      return known->second = true;
    }
  }
  return false;
}

bool MacroMeanings::TakesAttribute(std::string_view word) const {
  const std::vector<MacroDefinition>& macros = source_.DefinitionsOf(word);
  const auto is_attribute = [](const MacroDefinition& macro) {
    return macro.takes_arguments ||
           (!macro.body.empty() && IsAmong(macro.body.back().text, kAttributeWords));
  };
  return IsAmong(word, kAttributeWords) || std::any_of(macros.begin(), macros.end(), is_attribute);
}

bool MacroMeanings::MakesConstant(std::string_view word) const {
  for (const MacroDefinition& macro : source_.DefinitionsOf(word)) {
    for (size_t i = 0; i < std::min<size_t>(macro.body.size(), 8); ++i) {
      if (IsAmong(macro.body[i].text, " const constexpr ")) return true;
    }
  }
  return word == "const";
}

}  // namespace landrace::front
