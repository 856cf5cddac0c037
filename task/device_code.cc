#include "task/device_code.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace landrace::device_code {
namespace {

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The length of the backslash and line break at the front of `text`, or 0.
size_t ContinuationLength(std::string_view text) {
  if (text.starts_with("\\\n")) return 2;
  return text.starts_with("\\\r\n") ? 3 : 0;
}

// Just past the next `closing`, or the end of the text.
size_t Past(std::string_view text, std::string_view closing, size_t from) {
  const size_t found = text.find(closing, from);
  return found == std::string_view::npos ? text.size() : found + closing.size();
}

// The first `closing` or line break that no backslash escapes.
size_t FindUnescaped(std::string_view text, char closing, size_t at) {
  while (at < text.size() && text[at] != closing && text[at] != '\n') {
    const bool escape = text[at] == '\\' && closing != '\n';
    at += std::max<size_t>(ContinuationLength(text.substr(at)), escape ? 2 : 1);
  }
  return std::min(at, text.size());
}

std::vector<std::string_view> NonCodeParts(std::string_view text) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const size_t length = NonCodeLength(text);
    if (length > 0) parts.push_back(text.substr(0, length));
    text.remove_prefix(length > 0 ? length : WordLength(text));
  }
  return parts;
}

}  // namespace

std::string_view LeadingWord(std::string_view text) {
  return text.substr(0, std::find_if_not(text.begin(), text.end(), IsWordCharacter) - text.begin());
}

size_t NonCodeLength(std::string_view text) {
  if (text.starts_with("//")) return FindUnescaped(text, '\n', 2);
  if (text.starts_with("/*")) return Past(text, "*/", 2);
  if (text.starts_with("R\"")) {
    return Past(text, ')' + std::string(text.substr(2, text.find('(') - 2)) + '"', 2);
  }
  if (text.starts_with('"') || text.starts_with('\'')) {
    const size_t end = FindUnescaped(text, text[0], 1);
    return end < text.size() && text[end] == text[0] ? end + 1 : end;
  }
  return ContinuationLength(text);
}

size_t WordLength(std::string_view text) {
  size_t length = std::max<size_t>(LeadingWord(text).size(), 1);
  // The quote in 1'000 opens no literal.
  while (absl::ascii_isdigit(text[0]) && text.substr(length).starts_with('\'')) {
    length += 1 + LeadingWord(text.substr(length + 1)).size();
  }
  return length;
}

std::vector<std::string_view> Comments(std::string_view text) {
  std::vector<std::string_view> parts = NonCodeParts(text);
  std::erase_if(parts, [](std::string_view part) { return !part.starts_with('/'); });
  return parts;
}

std::string CodeOf(std::string_view text) {
  std::string code(text);
  for (std::string_view part : NonCodeParts(text)) {
    std::fill_n(code.begin() + (part.data() - text.data()), part.size(), ' ');
  }
  return code;
}

std::string_view DirectiveOf(std::string_view code) {
  const size_t hash = code.find_first_not_of(" \t");
  if (hash == std::string_view::npos || code[hash] != '#') return "";
  return LeadingWord(code.substr(std::min(code.find_first_not_of(" \t", hash + 1), code.size())));
}

std::string_view IncludedFile(std::string_view line) {
  for (int words = 0; !line.empty() && words < 2;) {
    if (line[0] == '"' || line[0] == '<') {
      const size_t end = line.find_first_of(line[0] == '"' ? "\"\n" : ">\n", 1);
      return end == std::string_view::npos || line[end] == '\n' ? "" : line.substr(0, end + 1);
    }
    words += IsWordCharacter(line[0]) ? 1 : 0;
    line.remove_prefix(std::max(NonCodeLength(line), WordLength(line)));
  }
  return "";
}

}  // namespace landrace::device_code
