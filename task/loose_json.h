// JSON as people and Python write it. Everything here throws a Mistake.
#pragma once

#include <string>
#include <string_view>

namespace landrace::front {

enum class NonFinite { kLeave, kMakeNull };  // Python's NaN and Infinity.

// Drops comments, commas before closing brackets, and the underscores in 4_096. Lines keep their
// numbers. Refuses what a JSON parser would misread or choke on: a repeated key, a zero byte, and
// deep nesting. All else that is wrong, or cut short, is left for that parser.
std::string StrictJson(std::string_view text, int first_line,
                       NonFinite non_finite = NonFinite::kLeave);

// "4096" for "4_096", and "1000" for "1e3". Text that is no number is given back as it is.
std::string PlainNumber(std::string_view text);

}  // namespace landrace::front
