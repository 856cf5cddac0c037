#include "task/declarations.h"

#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "task/compute.h"
#include "task/graph_rules.h"
#include "task/mistake.h"
#include "task/scalar_ops.h"
#include "task/source_text.h"

namespace landrace::front {

std::optional<DType> DTypeFromAlias(std::string_view name) {
  static constexpr std::array<std::string_view, 7> kAliases = {" f64 fp64 float64 double ",
                                                               " f32 fp32 float32 float ",
                                                               " f16 fp16 float16 half ",
                                                               " bf16 bfloat16 ",
                                                               " i32 int32 int ",
                                                               " i64 int64 long ",
                                                               " bool "};
  for (std::string_view module : {"torch.", "numpy.", "np."}) {
    if (name.starts_with(module)) name.remove_prefix(module.size());
  }
  if (!rules::IsIdentifier(name)) return std::nullopt;
  const std::string word = ' ' + absl::AsciiStrToLower(std::string(name)) + ' ';
  for (size_t i = 0; i < kAliases.size(); ++i) {
    if (kAliases[i].find(word) != std::string_view::npos) return static_cast<DType>(i + 1);
  }
  return std::nullopt;
}

DType ParseElementType(std::string_view name, int line) {
  if (const auto dtype = DTypeFromAlias(name)) return *dtype;
  std::vector<std::string> valid = {"f32", "f64", "f16", "bf16", "i32", "i64", "bool"};
  if (name.size() > 5) valid.insert(valid.end(), {"float32", "float64", "float16", "bfloat16"});
  FailAt(line, Unknown("type", name, valid));
}

TensorType ParseTensorType(const Yaml& node, const Sizes& sizes, std::string_view run_time,
                           std::vector<proto::Extent>* extents) {
  const std::string_view text = node.AsText();
  const size_t bracket = text.find_first_of("[(");
  TensorType type{.dtype = ParseElementType(Trimmed(text.substr(0, bracket)), node.line)};
  if (bracket == std::string_view::npos) return type;
  Tokens tokens(text.substr(bracket), node.line);
  tokens.Expect("[");
  while (!tokens.Take("]")) {
    const proto::Extent extent =
        AtLine(node.line, [&] { return TakeExtent(tokens, sizes, run_time); });
    const int64_t size = extent.size();
    if (extents != nullptr) extents->push_back(extent);
    if (size < 1) {
      FailAt(node.line, "axis {} of {} has size {}; sizes must be at least 1", type.shape.size(),
             Quoted(text), size);
    }
    type.shape.push_back(size);
    if (!tokens.Peek().Is("]")) tokens.Expect(",");
  }
  tokens.ExpectEnd();
  if (!rules::Fits(type.shape, rules::kMaxStoredElements)) {
    FailAt(node.line, "{} is too large: the limits are 2^40 elements and {} axes",
           Quoted(type.ToString()), rules::kMaxRank);
  }
  return type;
}

Scalar EvaluateScalar(std::string_view text, int line, DType dtype, const Sizes& sizes) {
  if (!IsFloat(dtype)) {
    const Scalar value = EvaluateInteger(text, line, sizes);
    if (scalar::Cast(value, dtype) == value) return value;
    FailAt(line, "{} does not fit {}", std::get<int64_t>(value), DTypeName(dtype));
  }
  std::string spelt = absl::AsciiStrToLower(std::string(text));
  const bool is_word = IsAmong(spelt, " .inf -.inf +.inf .nan inf -inf +inf nan ");
  std::erase(spelt, '.');
  const double value = EvaluateReal(is_word ? spelt : text, line, sizes);
  if (std::isfinite(value) && !std::isfinite(ScalarAs<double>(scalar::Cast(value, dtype)))) {
    FailAt(line, "{} does not fit {}", value, DTypeName(dtype));
  }
  return value;
}

void CheckIdentifier(const std::string& name, std::string_view what, int line) {
  if (!rules::IsIdentifier(name) || name.size() > 100) {
    FailAt(line,
           "the {} name {} must be up to 100 ASCII letters, digits and _, with no digit first",
           what, Quoted(name));
  }
  for (std::string_view word :
       {"SM_COUNT", "None", "True", "False", "and", "or", "not", "if", "else"}) {
    if (name == word) FailAt(line, "'{}' is reserved; give the {} another name", name, what);
  }
}

void CheckFormat(const Yaml& root) {
  const Yaml* format = root.Find("format");
  if (format != nullptr && format->AsText() != "1") {
    FailAt(format->line, "this version does not support format {}; it reads format 1",
           Quoted(format->text));
  }
}

}  // namespace landrace::front
