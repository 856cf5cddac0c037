#include "task/mistake.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "task/names.h"

namespace landrace::front {
namespace {

constexpr size_t kLongestQuote = 80;

// Insertions, deletions, changes and swaps of neighbours, whatever the case.
size_t EditDistance(std::string_view a, std::string_view b) {
  const auto same = [](char x, char y) { return absl::ascii_tolower(x) == absl::ascii_tolower(y); };
  std::vector<size_t> older;
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::vector<size_t> next(b.size() + 1, i);
    for (size_t j = 1; j <= b.size(); ++j) {
      next[j] =
          std::min({row[j] + 1, next[j - 1] + 1, row[j - 1] + (same(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1])) {
        next[j] = std::min(next[j], older[j - 2] + 1);
      }
    }
    older = std::exchange(row, std::move(next));
  }
  return row.back();
}

bool IsInvisible(char32_t code) {
  return code == 0xa0 || code == 0xad || (code >= 0x2000 && code <= 0x200f) ||
         (code >= 0x2028 && code <= 0x202f) || code == 0x2060 || code == 0x3000 || code == 0xfeff;
}

}  // namespace

absl::Status Mistake::ToStatus(const std::string& file_name) const {
  return {code, line > 0 ? fmt::format("{}:{}: {}", file_name, line, what())
                         : fmt::format("{}: {}", file_name, what())};
}

void Throw(int line, fmt::string_view format, fmt::format_args args, absl::StatusCode code) {
  throw Mistake(line, args.get(0) ? fmt::vformat(format, args) : fmt::to_string(format), code);
}

std::string Quoted(std::string_view text) {
  std::string quoted = "'";
  while (!text.empty()) {
    if (quoted.size() > kLongestQuote) return quoted + "...'";
    const auto [code, length] = FirstCharacter(text);
    quoted += absl::ascii_iscntrl(text[0]) ? fmt::format("\\x{:02x}", uint32_t{code})
              : IsInvisible(code)          ? fmt::format("<U+{:04X}>", uint32_t{code})
                                           : text.substr(0, length);
    text.remove_prefix(length);
  }
  return quoted + "'";
}

NearName NearestName(std::string_view name, const std::vector<std::string>& valid) {
  std::string nearest;
  size_t least = SIZE_MAX;
  for (const std::string& candidate : valid) {
    const size_t distance =
        EditDistance(name.substr(0, kLongestQuote), candidate.substr(0, kLongestQuote));
    if (distance < least) std::tie(least, nearest) = std::pair(distance, candidate);
  }
  return {nearest, least <= (name.size() + 1) / 2};
}

std::string Unknown(std::string_view what, std::string_view name,
                    const std::vector<std::string>& valid) {
  const std::string start = fmt::format("unknown {} {}", what, Quoted(name));
  if (valid.empty()) return start + "; there are none here";
  const auto [nearest, close] = NearestName(name, valid);
  if (close) return fmt::format("{}; did you mean '{}'?", start, nearest);
  if (valid.size() > 16) return fmt::format("{}; the nearest is '{}'", start, nearest);
  return fmt::format("{}; expected one of: {}", start, fmt::join(valid, ", "));
}

}  // namespace landrace::front
