// Turns PyTorch files into tasks. docs/pytorch.md gives the rules.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "cli/flags/invocation.h"
#include "task/files/task_file.h"

namespace landrace {

// By its extension: .py, .pt2, or .traced, which the Python package writes from a live module.
bool IsTorchFile(const std::filesystem::path& file);

// The .py and .pt2 files in a folder and below it, with 2_x.py before 10_x.py. Names that begin
// with `_` or `.` are passed over, as is a .py file that mentions neither Model nor get_inputs.
absl::StatusOr<std::vector<std::filesystem::path>> TorchFilesIn(
    const std::filesystem::path& folder);

// Whether TorchFlags bear on it. A .traced file has been traced already.
bool TakesTorchFlags(const std::filesystem::path& file);
// For flags that no file took. With a `place`, as "FILE:LINE: ", they are keys of a campaign.
void WarnOfIdleTorchFlags(const TorchFlags& flags, const std::string& place = "");

struct TorchRequest {
  std::filesystem::path file;
  // For the whole numbers that a .py file assigns at its top level. Other names are passed over.
  DimOverrides overrides;
  TorchFlags flags;
};

struct TorchImport {
  absl::Status status;  // InvalidArgument, as "FILE:LINE: cause", if this file gave no task.
  // As LoadTaskSizes gives them, each with its `module`, named after the file.
  std::vector<Task> tasks;
  std::set<std::string> dims;  // The names that `overrides` can set in this file.
  std::string task_file;       // The text that the tasks were read from.
  std::string traced;          // The contents of a .traced file that gives the same tasks.
  std::string remark;          // For the user, if not empty: "sizes are fixed, because ...".
};

// The text of each task file that a .traced file can give. None for any other file.
std::vector<std::string> TaskFilesInTraced(const std::filesystem::path& file);

// One answer for each request, from one Python process. It fails as a whole only if there is no
// Python with PyTorch, or on an interrupt (Cancelled).
absl::StatusOr<std::vector<TorchImport>> ImportTorchFiles(
    const std::vector<TorchRequest>& requests);

// For every command that takes PyTorch files.
void DeclareTorchFlags(Grammar command, TorchFlags& flags);

}  // namespace landrace
