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

// A kernel against one baseline.
struct Speedup {
  std::string baseline;
  proto::Measurement measurement;  // Its `anchor` is the baseline's time.
  bool faster = false;             // By more than the noise.
};

struct BestKernel {
  const proto::Candidate* candidate = nullptr;
  proto::Proposal proposal;
  Speedup over_anchor;  // A new measurement where `confirmed`, and otherwise the search's.
  Speedup speedup;      // Over the fastest peer, if PyTorch was timed, and otherwise the same.
  bool confirmed = false;
  proto::Result result;    // That of `over_anchor`.
  proto::Profile profile;  // At the time of `speedup`, with any counters.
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
  std::optional<proto::Result> peers;  // Of the winner beside its PyTorch module.
  std::string disagreement;            // Empty unless PyTorch found the winner wrong.
};

absl::StatusOr<TaskSummary> Summarize(const Store& store, const TaskState& state);

std::string SpeedupText(const Speedup& speedup);

// Whether the exported winner failed the comparison with its module, which fails the task.
bool PyTorchDisagrees(const Store& store, const TaskState& state);

}  // namespace landrace
