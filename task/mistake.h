// Mistakes in a user's file. Inside this folder they are thrown, as yaml-cpp's are, which keeps
// parsers and operators short. Every public function turns them into a status.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "task/status.h"

namespace landrace::front {

struct Mistake : std::runtime_error {
  Mistake(int line_number, const std::string& cause, absl::StatusCode status_code)
      : std::runtime_error(cause), line(line_number), code(status_code) {}

  absl::Status ToStatus(const std::string& file_name) const;

  int line;  // From 1, or 0 until a caller that knows it fills it in.
  absl::StatusCode code;
};

[[noreturn]] void Throw(int line, fmt::string_view format, fmt::format_args args,
                        absl::StatusCode code = absl::StatusCode::kInvalidArgument);

template <typename... Args>
[[noreturn]] void FailAt(int line, fmt::string_view format, const Args&... args) {
  Throw(line, format, fmt::make_format_args(args...));
}

// With no arguments, `format` is taken as plain text.
template <typename... Args>
[[noreturn]] void Fail(fmt::string_view format, const Args&... args) {
  Throw(0, format, fmt::make_format_args(args...));
}

// Runs `work`, and gives `line` to a mistake that has none.
template <typename Work>
auto AtLine(int line, const Work& work) {
  try {
    return work();
  } catch (Mistake& mistake) {
    if (mistake.line == 0) mistake.line = line;
    throw;
  }
}

// The user's text in quotes, shortened, and with control characters escaped.
std::string Quoted(std::string_view text);

struct NearName {
  std::string name;
  bool close = false;  // Enough for a slip of the keys.
};

// The first of the valid names that takes the fewest edits, whatever the case.
NearName NearestName(std::string_view name, const std::vector<std::string>& valid);

// "unknown WHAT 'nmae'; did you mean 'name'?", or a list of the valid names if none is close.
std::string Unknown(std::string_view what, std::string_view name,
                    const std::vector<std::string>& valid);

template <typename Map>
std::vector<std::string> KeysOf(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.emplace_back(entry.first);
  return keys;
}

}  // namespace landrace::front
