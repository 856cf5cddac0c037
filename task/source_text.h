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

// Whether `word` is among the words of `list`, which has a space on either side of each.
bool IsAmong(std::string_view word, std::string_view list);

// 1 for an opening bracket, -1 for a closing one, and 0 for the rest.
int BracketStep(std::string_view token);

// Whether the lines of a comment, after its first, begin with a column of stars.
bool HasColumnOfStars(const std::vector<std::string_view>& lines);

}  // namespace landrace::front
