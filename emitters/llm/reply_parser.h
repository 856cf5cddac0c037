// From a model's reply to a kernel file. Pure, and safe on any bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "task/status.h"

namespace landrace {

struct ParsedReply {
  std::string idea;                    // On one line; may be empty.
  absl::StatusOr<std::string> source;  // An error's message is meant for the model.
};

// The reply holds a whole file, or edits to `current`, which is empty if there is no such kernel.
// Of several files, or of a file and edits, the later counts.
ParsedReply ParseReply(std::string_view reply, const std::string& current);

// Equal for two kernel files that differ only in comments and spacing.
uint64_t CodeFingerprint(std::string_view source);

}  // namespace landrace
