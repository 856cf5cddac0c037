#include "task/yaml_blanks.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "task/mistake.h"
#include "task/source_text.h"

namespace landrace::front {
namespace {

void AppendWithPlainSpaces(std::string_view line, std::string& out) {
  constexpr std::string_view kNoBreak = "\u00a0";
  for (size_t at = 0; (at = line.find(kNoBreak)) != std::string_view::npos;) {
    const size_t end = at + kNoBreak.size();
    const bool in_word = at > 0 && end < line.size() && absl::ascii_isalnum(line[at - 1]) &&
                         absl::ascii_isalnum(line[end]);
    out += line.substr(0, at);
    out += in_word ? kNoBreak : " ";
    line.remove_prefix(end);
  }
  out += line;
}

}  // namespace

std::string TidyBlanks(std::string_view text, int first_line) {
  std::string out;
  int number = first_line;
  for (const std::string_view line : SplitAt(text, '\n')) {
    if (line.starts_with("```")) FailAt(number, "this is a Markdown fence; remove the ``` lines");
    // yaml-cpp can take it for the end of the text.
    if (line.find('\x04') != std::string_view::npos) {
      FailAt(number, "this line holds the control character \\x04");
    }
    if (number++ > first_line) out += '\n';
    AppendWithPlainSpaces(line, out);
    out.erase(out.find_last_not_of(" \t") + 1);
  }
  return out;
}

std::string ExpandIndentation(std::string_view text, size_t width) {
  std::string out;
  for (const std::string_view line : SplitAt(text, '\n')) {
    const size_t start = out.size();
    const size_t indentation = std::min(line.find_first_not_of(" \t-"), line.size());
    for (const char c : line.substr(0, indentation)) {
      out.append(c == '\t' ? width - (out.size() - start) % width : 1, c == '\t' ? ' ' : c);
    }
    out += line.substr(indentation);
    out += '\n';
  }
  out.pop_back();
  return out;
}

}  // namespace landrace::front
