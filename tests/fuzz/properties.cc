#include "tests/fuzz/properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "task/source_text.h"

namespace landrace::fuzz {

void Require(bool holds, std::string_view property, std::string_view detail) {
  if (!holds) throw std::logic_error(fmt::format("it is not so that {}\n{}", property, detail));
}

void RequireOk(const absl::Status& status, std::string_view property) {
  Require(status.ok(), property, status.ToString());
}

void RequireReadable(std::string_view message) {
  Require(!message.empty() && front::AsUtf8(std::string(message)) == message,
          "a message is UTF-8 text", message);
}

void RequireLine(const absl::Status& status, std::string_view file, std::string_view text) {
  const std::string message(status.message());
  RequireReadable(message);
  Require(message.starts_with(fmt::format("{}:", file)), "a message names the file", message);
  const int64_t line = std::strtol(&message[file.size() + 1], nullptr, 10);
  const int64_t breaks = front::CountLineBreaks(text) + std::count(text.begin(), text.end(), '\r');
  Require(line >= 1 && line <= breaks + 1, "a message names a line of the file", message);
}

std::string AsOnWindows(std::string_view text) {
  std::string saved = text.starts_with("\xef\xbb\xbf") ? "" : "\xef\xbb\xbf";
  for (const char c : text) {
    if (c == '\n' && !saved.ends_with('\r')) saved += '\r';
    saved += c;
  }
  return saved;
}

std::string WithTrailingBlanks(std::string_view text) {
  std::string saved;
  for (const char c : text) {
    const bool filled =
        !saved.empty() && std::string_view(" \t\r\n").find(saved.back()) == std::string_view::npos;
    if ((c == '\n' || c == '\r') && filled) saved += "  ";
    saved += c;
  }
  return saved;
}

}  // namespace landrace::fuzz
