// Evens out the white space of a YAML text, keeping its line numbers.
#pragma once

#include <string>
#include <string_view>

namespace landrace::front {

// Drops blanks from the ends of lines, and makes a no-break space that is not inside a word a plain
// one. Throws a Mistake for what is no YAML at all.
std::string TidyBlanks(std::string_view text, int first_line);

// Replaces the tabs that indent by spaces up to the next multiple of `width`.
std::string ExpandIndentation(std::string_view text, size_t width);

}  // namespace landrace::front
