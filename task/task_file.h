// Reads task files. docs/task-files.md gives the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "task/status.h"
#include "task/task.h"

namespace landrace {

using DimOverrides = std::map<std::string, int64_t>;

// A mistake gives InvalidArgument, as "FILE:LINE: cause", with the nearest valid name.
absl::StatusOr<Task> ParseTask(const std::string& text, const std::string& file_name,
                               const DimOverrides& overrides = {});
absl::StatusOr<Task> LoadTask(const std::filesystem::path& file,
                              const DimOverrides& overrides = {});

}  // namespace landrace
