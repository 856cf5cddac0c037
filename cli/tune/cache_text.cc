#include "cli/tune/cache_text.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string_view>

namespace landrace::tuning {
namespace {

constexpr size_t kLargestCacheBytes = size_t{4} << 30;

// Of the string that starts the text, with its quotes; or of all the text, if it never ends.
size_t QuotedLength(std::string_view text) {
  for (size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] == '"') return i + 1;
  }
  return text.size();
}

size_t NonFiniteLength(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text[0] == word[0] && text.starts_with(word)) return word.size();
  }
  return 0;
}

// A file that was being written when its machine stopped can end in zero bytes.
bool IsLooseEnd(unsigned char last) {
  return std::isalpha(last) != 0 || std::isspace(last) != 0 || last == '-' || last == '\0';
}

}  // namespace

absl::StatusOr<std::string> ReadUnpacked(const std::filesystem::path& file) {
  const auto unreadable = [&](std::string_view cause) {
    return absl::InvalidArgumentError(fmt::format("cannot read {}: {}", file.string(), cause));
  };
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> stream(gzopen(file.c_str(), "rbe"), gzclose);
  if (!stream) return unreadable(std::strerror(errno));
  std::string text;
  std::string block(1 << 18, '\0');
  for (int got = 1; got > 0;) {
    got = gzread(stream.get(), block.data(), block.size());
    text.append(block, 0, std::max(got, 0));
    if (text.size() > kLargestCacheBytes) return unreadable("it holds more than 4 GiB");
  }
  int error = Z_OK;
  gzerror(stream.get(), &error);
  if (error == Z_OK || error == Z_BUF_ERROR) return text;
  return unreadable(error == Z_ERRNO ? std::strerror(errno) : "its gzip data is damaged");
}

std::string AsStrictJson(const std::string& text) {
  std::string_view rest = text;
  while (!rest.empty() && IsLooseEnd(rest.back())) rest.remove_suffix(1);
  std::string json;
  json.reserve(rest.size());
  while (!rest.empty()) {
    size_t length = 1;
    if (rest[0] == '"') {
      length = QuotedLength(rest);
      json += rest.substr(0, length);
    } else if (const size_t word = NonFiniteLength(rest); word > 0) {
      length = word;
      json += "null";
    } else {
      const size_t last = rest[0] == '}' ? json.find_last_not_of(" \t\r\n") : std::string::npos;
      if (last != std::string::npos && json[last] == ',') json[last] = ' ';
      json += rest[0];
    }
    rest.remove_prefix(length);
  }
  return json;
}

}  // namespace landrace::tuning
