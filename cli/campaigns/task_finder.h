// The files that a folder or a pattern stands for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "task/status.h"

namespace landrace {

struct FoundFiles {
  std::vector<std::filesystem::path> files;  // At least one, with 2_x before 10_x.
  bool named = false;                        // It is the one file of that very name.
};

// `pattern` may have `*`, `?`, `[...]` and `**`; nothing in `base` is a wildcard. Hidden files, and
// YAML files that are no tasks, are passed over. A plain name is given even if there is no such
// file.
absl::StatusOr<FoundFiles> FindTaskFiles(const std::filesystem::path& base,
                                         const std::string& pattern);

}  // namespace landrace
