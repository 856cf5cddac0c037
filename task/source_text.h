// A user's file as text.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace landrace::front {

// These throw a Mistake for a file that is unreadable, too large or not UTF-8.
std::string ReadSource(const std::filesystem::path& file);
// Drops a byte-order mark, and makes every line end in \n alone.
std::string NormalizeSource(std::string_view text);

// With '?' for each byte that is not UTF-8, as protos carry nothing else.
std::string AsUtf8(std::string text);

std::vector<std::string_view> SplitAt(std::string_view text, char separator);
std::string_view Trimmed(std::string_view text);
int CountLineBreaks(std::string_view text);

}  // namespace landrace::front
