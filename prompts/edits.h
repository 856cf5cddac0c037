// Edits by search and replace, as models write them. Pure.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "task/status.h"

namespace landrace {

struct TextEdit {
  std::string search;  // Whole lines, as is `replacement`.
  std::string replacement;
};

// As UTF-8 with no NUL, and with \n for each line end.
std::string NormalizedReply(std::string_view reply);

// What follows "LABEL:" on this line, in any case and whatever Markdown surrounds the label.
std::optional<std::string_view> AfterLabel(std::string_view line, std::string_view label);

bool StartsEdit(std::string_view line);
// Reads the edit that starts at lines[at], and leaves `at` on its last line.
absl::StatusOr<TextEdit> ReadEdit(const std::vector<std::string_view>& lines, size_t& at);

// The search text must be in one place, but may differ in all white space. An empty one adds lines
// at the end of what may change. An error's message is meant for the model: it has the nearest
// text.
absl::StatusOr<std::string> ApplyEdit(const std::string& text, const TextEdit& edit);

// In a text with EVOLVE-BLOCK-START and EVOLVE-BLOCK-END comments, only the lines between them may
// change.
bool HasProtectedText(std::string_view text);
absl::Status CheckProtectedText(std::string_view before, std::string_view after);

}  // namespace landrace
