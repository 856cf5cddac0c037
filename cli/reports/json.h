// The one object that each command prints with --json. Users' scripts rely on these fields.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "archive/store.h"
#include "cli/reports/summary.h"
#include "task/task.h"
#include "workers/local.h"

namespace landrace {

struct ExportedFile {
  std::filesystem::path file;
  std::string task;
  std::vector<std::pair<std::string, int64_t>> kernels;  // Each one's task and id.
};

// Each ends with a line end.
absl::StatusOr<std::string> RunJson(const Store& store, bool candidates, bool elites = true);
// A task's "elites".
std::string EliteListJson(const TaskState& state);
// One entry of a task's "candidates". It also takes one that has no verdict yet.
absl::StatusOr<std::string> OneCandidateJson(const Store& store, const TaskState& state,
                                             const proto::Candidate& candidate);
// `baseline` names the kernel that the result was compared with, if any.
std::string CheckJson(const Task& task, const proto::Result& result, const std::string& baseline,
                      uint64_t seed);
std::string ExportJson(const std::string& format, const std::vector<ExportedFile>& files);
std::string DoctorJson(const std::vector<TargetReport>& reports);
std::string ExitJson(int exit_status);
std::string ErrorJson(const std::string& message, int exit_status);

}  // namespace landrace
