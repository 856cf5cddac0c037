// What every report says about a task, whatever its form.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "archive/store.h"
#include "task/task.h"

namespace landrace {

struct BestKernel {
  const proto::Candidate* candidate = nullptr;
  proto::Proposal proposal;
  proto::Measurement measurement;  // A new one where `confirmed`, and otherwise the search's.
  bool confirmed = false;
  bool faster = false;  // Than the baseline, by more than their intervals.
  std::vector<std::string> notes;
  std::optional<std::filesystem::path> file;  // If it holds this kernel.
};

struct TaskSummary {
  Task task;
  std::optional<BestKernel> best;
  double limit_ms = 0;  // 0 where there is none.
  std::map<proto::Verdict, int64_t> verdicts;
  int64_t distinct_binaries = 0;
};

absl::StatusOr<TaskSummary> Summarize(const Store& store, const TaskState& state);

// "3.20x faster than the plain program", or that it is no faster.
std::string SpeedupText(const BestKernel& best, const std::string& baseline);

}  // namespace landrace
