#include "task/source/confinement.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "task/device_code.h"
#include "task/source/system_headers.h"

namespace landrace::front {
namespace {

constexpr std::string_view kReadingDirectives[] = {"include_next", "import", "embed",
                                                   "__include_macros"};

bool StartsSplice(std::string_view text) {
  return text.starts_with('\\') || text.starts_with("?\?/");
}

// The length of the #, or of its digraph or trigraph, at the front of `text`; or 0.
size_t HashLength(std::string_view text) {
  return text[0] == '#' ? 1 : text.starts_with("%:") ? 2 : text.starts_with("?\?=") ? 3 : 0;
}

// Only space and comments may be in front of a directive. Within a comment there is none.
bool MayStartDirective(std::string_view before) {
  before = before.substr(0, before.find_last_not_of(" \t") + 1);
  if (before.empty() || !absl::ascii_isgraph(before.back())) return true;
  if (before.back() == '/') return !before.ends_with("//");
  // A universal character name may stand for a space.
  return before.substr(before.size() - std::min<size_t>(before.size(), 10)).find_first_of("\\?") !=
         std::string_view::npos;
}

// `rest` follows a #. What is not plainly another directive counts.
bool MayReadFile(std::string_view rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  if (rest.empty() || rest[0] == '\n') return false;
  const std::string_view word = device_code::LeadingWord(rest);
  if (word.empty()) return !absl::ascii_isgraph(rest[0]) || rest[0] == '/' || StartsSplice(rest);
  const bool cut = StartsSplice(rest.substr(word.size()));
  return word == "include" || std::any_of(std::begin(kReadingDirectives),
                                          std::end(kReadingDirectives), [&](std::string_view name) {
                                            return cut ? name.starts_with(word) : name == word;
                                          });
}

bool IncludesToolkitHeader(std::string_view rest) {
  constexpr std::string_view kStart = "#include <";
  const std::string_view line = rest.substr(0, rest.find('\n'));
  if (!line.starts_with(kStart) || !line.ends_with('>')) return false;
  const SystemHeader kind =
      KindOfHeader(line.substr(kStart.size(), line.size() - kStart.size() - 1));
  return kind == SystemHeader::kToolkit || kind == SystemHeader::kStandard;
}

}  // namespace

std::string WithoutFileAccess(std::string_view text, bool opencl) {
  std::string result;
  result.reserve(text.size());
  bool asks = false;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const std::string_view word = device_code::LeadingWord(rest);
    if (word.starts_with("__has_") &&
        IsAmong(word, " __has_include __has_include_next __has_embed ")) {
      result += "LANDRACE_HAS_NO_FILE";
      at += word.size();
      asks = true;
      continue;
    }
    const size_t hash = HashLength(rest);
    const size_t length = std::max<size_t>({hash, word.size(), 1});
    result += rest.substr(0, length);
    if (hash > 0 && MayStartDirective(text.substr(0, at)) && MayReadFile(rest.substr(hash)) &&
        (opencl || !IncludesToolkitHeader(rest))) {
      result += "error a header can be read only by a plain include line: ";
    }
    // The halves of %: must not meet across a line's end.
    if (rest[0] == '%' && StartsSplice(rest.substr(1)) && MayStartDirective(text.substr(0, at))) {
      result += ' ';
    }
    at += length;
  }
  return asks ? "#define LANDRACE_HAS_NO_FILE(name) 0\n" + result : result;
}

}  // namespace landrace::front
