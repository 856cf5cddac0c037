// Reads task files. docs/task-files.md gives the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "task/status.h"
#include "task/task.h"

namespace landrace {

using DimOverrides = std::map<std::string, int64_t>;

// A mistake gives InvalidArgument, as "FILE:LINE: cause", with the nearest valid name.
absl::StatusOr<Task> ParseTask(const std::string& text, const std::string& file_name,
                               const DimOverrides& overrides = {});
absl::StatusOr<Task> LoadTask(const std::filesystem::path& file,
                              const DimOverrides& overrides = {});

// All that a search of the file covers: its task, or with a run-time dim one for each size under
// `tune_at`, ascending. The two above give one task for the whole range, at the last size.
absl::StatusOr<std::vector<Task>> ParseTaskSizes(const std::string& text,
                                                 const std::string& file_name,
                                                 const DimOverrides& overrides = {});
absl::StatusOr<std::vector<Task>> LoadTaskSizes(const std::filesystem::path& file,
                                                const DimOverrides& overrides = {});

}  // namespace landrace
