// Keeps a command's output from replacing a file that cannot be made again. Links are followed, as
// they are written through. Each refusal is InvalidArgument, and names the file.
#pragma once

#include <filesystem>

#include "archive/run_state.h"
#include "task/status.h"

namespace landrace {

// All three refuse the files of a run's store or of a knowledge base, and a task's best kernel.

// It may replace only HTML.
absl::Status CheckPlaceForReport(const std::filesystem::path& file);
// It may not replace a task or kernel file, or anything that the run's tasks were read from.
absl::Status CheckPlaceForExport(const std::filesystem::path& file, const RunState& run);
// It may not replace a task file or source code.
absl::Status CheckPlaceForKnowledge(const std::filesystem::path& file);

}  // namespace landrace
