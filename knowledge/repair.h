// Builds a knowledge base again from whatever can still be read of it.
#pragma once

#include <filesystem>

#include "knowledge/learning.h"

namespace landrace {

struct RepairedKnowledge {
  Learned saved;
  std::filesystem::path old_records;  // Where the damaged ones are kept.
};

// After a crash, the folder has either its old records or its new ones.
absl::StatusOr<RepairedKnowledge> RepairKnowledge(const std::filesystem::path& folder);

}  // namespace landrace
