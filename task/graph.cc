#include "task/graph.h"

#include <array>

namespace landrace {

std::string_view OpName(Op op) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"exp",       "expm1",      "log",        "log1p",       "sqrt",  "rsqrt", "sin",  "cos",
       "tan",       "asin",       "acos",       "atan",        "sinh",  "cosh",  "tanh", "erf",
       "erfc",      "floor",      "ceil",       "trunc",       "round", "div",   "pow",  "atan2",
       "fmod",      "neg",        "abs",        "add",         "sub",   "mul",   "min",  "max",
       "floor_div", "mod",        "shift_left", "shift_right", "not",   "and",   "or",   "xor",
       "less",      "less_equal", "equal",      "not_equal",   "where", "cast"});
  static_assert(kNames.size() == static_cast<size_t>(Op::kCast) + 1);
  return kNames[static_cast<size_t>(op)];
}

std::string_view CombinerName(Combiner combiner) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"sum", "product", "min", "max", "argmin", "argmax"});
  static_assert(kNames.size() == static_cast<size_t>(Combiner::kArgMax) + 1);
  return kNames[static_cast<size_t>(combiner)];
}

std::vector<int> FoldedAxes(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return reduce->axes;
  if (const auto* contract = node.as<Contract>()) return contract->axes;
  if (const auto* scan = node.as<Scan>()) return {scan->axis};
  return {};
}

}  // namespace landrace
