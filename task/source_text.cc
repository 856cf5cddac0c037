#include "task/source_text.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "task/mistake.h"
#include "task/names.h"

namespace landrace::front {
namespace {

constexpr size_t kMaxSourceBytes = size_t{2} << 20;

// The length of the character that `text` starts with, or 0 if it is NUL or not UTF-8.
size_t CharacterLength(std::string_view text) {
  const Utf8Character first = FirstCharacter(text);
  if (first.length == 1) return first.code != 0 && first.code < 0x80 ? 1 : 0;
  const char32_t least = first.length == 2 ? 0x80 : first.length == 3 ? 0x800 : 0x10000;
  const bool surrogate = first.code >= 0xd800 && first.code <= 0xdfff;
  return first.code >= least && first.code <= 0x10ffff && !surrogate ? first.length : 0;
}

// Compilers disagree on whether such a backslash continues its line, and its author cannot see why.
void DropBlanksAfterBackslash(std::string& text) {
  const size_t last = text.find_last_not_of(" \t");
  if (last != std::string::npos && text[last] == '\\') text.resize(last + 1);
}

}  // namespace

std::string ReadSource(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxSourceBytes + 1, '\0');
  if (stream) stream.read(text.data(), std::ssize(text));
  if (!stream && !stream.eof()) {
    Fail("cannot read the file: {}", std::generic_category().message(errno));
  }
  text.resize(stream.gcount());
  return NormalizeSource(text);
}

std::string NormalizeSource(std::string_view text) {
  if (text.size() > kMaxSourceBytes) Fail("the file is over {} MiB", kMaxSourceBytes >> 20);
  while (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    if (length == 0)
      FailAt(CountLineBreaks(result) + 1, "this is not UTF-8 text; save it as UTF-8");
    if (text[0] == '\r' || text[0] == '\n') DropBlanksAfterBackslash(result);
    if (!text.starts_with("\r\n")) result += text[0] == '\r' ? "\n" : text.substr(0, length);
    text.remove_prefix(length);
  }
  return result;
}

std::string AsUtf8(std::string text) {
  for (size_t at = 0; at < text.size();) {
    const size_t length = CharacterLength(std::string_view(text).substr(at));
    if (length == 0) text[at] = '?';
    at += length;
  }
  return text;
}

std::vector<std::string_view> SplitAt(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    parts.push_back(text.substr(0, end));
  }
  return parts;
}

std::string_view Trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\n") + 1);
}

int CountLineBreaks(std::string_view text) {
  return static_cast<int>(std::count(text.begin(), text.end(), '\n'));
}

bool IsAmong(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (size_t at = list.find(word, 1); at != std::string_view::npos; at = list.find(word, at + 1)) {
    if (list[at - 1] == ' ' && list.substr(at + word.size()).starts_with(' ')) return true;
  }
  return false;
}

int BracketStep(std::string_view token) {
  if (token.size() != 1) return 0;
  const char c = token[0];
  return c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
}

bool HasColumnOfStars(const std::vector<std::string_view>& lines) {
  return std::all_of(lines.begin() + 1, lines.end(), [](std::string_view line) {
    return Trimmed(line).empty() || Trimmed(line)[0] == '*';
  });
}

}  // namespace landrace::front
