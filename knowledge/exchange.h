// Knowledge as JSON Lines. Each line stands alone, so files can be joined, cut and filtered.
#pragma once

#include <cstdint>
#include <filesystem>

#include "knowledge/learning.h"

namespace landrace {

bool IsStandardOutput(const std::filesystem::path& file);

// Every search, attempt, prompt and edit, in an order that depends on nothing else. A failure
// leaves a regular file as it was.
absl::StatusOr<Learned> ExportKnowledge(const Records& records, const std::filesystem::path& file);

// InvalidArgument, as "FILE:LINE: cause", for the first line that is damaged or of a newer format.
// "-" is standard input.
absl::StatusOr<Lessons> ReadKnowledgeFile(const std::filesystem::path& file);

}  // namespace landrace
