// One line of a file that `kb import` reads. Pure, and safe on any bytes.
#pragma once

#include <cstddef>
#include <string_view>

#include "knowledge/lessons.h"

namespace landrace {

inline constexpr size_t kLongestKnowledgeLine = size_t{16} << 20;

// Adds its record to `lessons`, unless it is blank or a comment. InvalidArgument has only the
// cause.
absl::Status ReadKnowledgeLine(std::string_view text, Lessons& lessons);

}  // namespace landrace
