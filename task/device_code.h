// Tells the code of a CUDA, OpenCL or PTX source from its comments and literals.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace landrace::device_code {

// The letters, digits and underscores at the front of `text`.
std::string_view LeadingWord(std::string_view text);

// The length of the comment, literal or line continuation at the front of `text`, or 0. One that
// is left open lasts to the end of its line or of the text, as it does for a compiler.
size_t NonCodeLength(std::string_view text);

// The length of the word, number or else single character at the front of `text`.
size_t WordLength(std::string_view text);

// Every comment, in order, as a view into `text`.
std::vector<std::string_view> Comments(std::string_view text);

// The text with all that is not code turned into spaces, position for position. Line breaks in
// comments and continuations go too, so that each line left is a logical one.
std::string CodeOf(std::string_view text);

// The word after the # of a logical line of CodeOf; empty if the line is not a directive.
std::string_view DirectiveOf(std::string_view code);

// The file in the text of an #include line, with its quotes or angle brackets. Empty if it has
// none, as when a macro names the file.
std::string_view IncludedFile(std::string_view line);

}  // namespace landrace::device_code
