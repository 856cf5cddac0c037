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
  bool faster = false;     // Than the baseline, by more than the noise.
  proto::Result result;    // That of the measurement.
  proto::Profile profile;  // At the measurement's time, with any counters.
  std::vector<std::string> notes;
  std::optional<std::filesystem::path> file;  // If it holds this kernel.
};

struct TaskSummary {
  Task task;
  std::optional<BestKernel> best;
  double limit_ms = 0;  // 0 where there is none.
  std::map<proto::Verdict, int64_t> verdicts;
  int64_t distinct_binaries = 0;
  std::vector<std::string> notes;  // On the baseline.
  std::string why_no_counters;
};

absl::StatusOr<TaskSummary> Summarize(const Store& store, const TaskState& state);

std::string SpeedupText(const BestKernel& best, const std::string& baseline);

}  // namespace landrace
