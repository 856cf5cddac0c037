#include "exporters/python_text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/ascii.h"
#include "fmt/format.h"
#include "task/source_text.h"

namespace landrace {
namespace {

bool NeedsEscape(char c, bool in_block) {
  return absl::ascii_iscntrl(c) && !(in_block && (c == '\n' || c == '\t'));
}

std::string WithEscapes(std::string_view text, bool in_block) {
  std::string escaped;
  for (const char c : front::AsUtf8(std::string(text))) {
    if (c == '\\' || c == '"') escaped += '\\';
    escaped += NeedsEscape(c, in_block) ? fmt::format("\\x{:02x}", +c) : std::string(1, c);
  }
  return escaped;
}

}  // namespace

std::string PythonString(std::string_view text) { return '"' + WithEscapes(text, false) + '"'; }

std::string PythonBlock(std::string_view text) {
  const std::string lines = front::AsUtf8(std::string(text)) + (text.ends_with('\n') ? "" : "\n");
  if (std::none_of(lines.begin(), lines.end(), [](char c) { return NeedsEscape(c, true); })) {
    for (const std::string_view quotes : {R"(""")", "'''"}) {
      if (lines.find(quotes) == std::string::npos) return fmt::format("r{0}{1}{0}", quotes, lines);
    }
  }
  return fmt::format(R"("""{}""")", WithEscapes(lines, true));
}

std::string PythonNumber(const Scalar& value) {
  const double* real = std::get_if<double>(&value);
  if (real == nullptr) return std::to_string(std::get<int64_t>(value));
  return std::isfinite(*real) ? fmt::format("{:#}", *real) : fmt::format("float(\"{}\")", *real);
}

std::string PythonDType(DType dtype) {
  constexpr std::array kNames = {"float64", "float32", "float16", "bfloat16",
                                 "int32",   "int64",   "bool"};
  return fmt::format("torch.{}", kNames.at(static_cast<int>(dtype) - 1));
}

}  // namespace landrace
