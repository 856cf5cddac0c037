// Keeps a command's output from replacing a file that cannot be made again. Links are followed, as
// they are written through. Each refusal is InvalidArgument, and names the file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "archive/run_state.h"
#include "task/status.h"

namespace landrace {

// All refuse the files of a run's store or of a knowledge base, and a task's best kernel.

// It may replace only HTML.
absl::Status CheckPlaceForReport(const std::filesystem::path& file);
// It may not replace a task or kernel file, or anything that the run's tasks were read from.
absl::Status CheckPlaceForExport(const std::filesystem::path& file, const RunState& run);
// It may replace only an earlier .traced file.
absl::Status CheckPlaceForTracedModule(const std::filesystem::path& file, bool is_earlier);
// It may replace only a file that holds one of the texts, since a traced task is there to be
// edited.
absl::Status CheckPlaceForTracedTask(const std::filesystem::path& file,
                                     const std::vector<std::string>& traced_texts);
// It may not replace a task file or source code.
absl::Status CheckPlaceForKnowledge(const std::filesystem::path& file);

}  // namespace landrace
