#include "cli/campaigns/trajectory.h"

#include <map>

#include "emitters/calls/call_log.h"

namespace landrace {
namespace {

class TaskTrajectory {
 public:
  TaskTrajectory(const TaskState& state, const Yardstick& yardstick)
      : state_(state), yardstick_(yardstick) {}

  void Take(const proto::Event& event) {
    now_.search_seconds = std::max(now_.search_seconds, event.search_seconds());
    now_.device_seconds += event.remeasurement().result().device_seconds();
    if (event.has_result()) TakeResult(event.result());
  }

  void Pay(const proto::LlmCost& total) {
    now_.usd = total.usd();
    now_.tokens = total.input_tokens() + total.output_tokens();
    now_.unpriced_calls = total.unpriced();
  }

  std::vector<Milestone> Finish() {
    Mark();
    return std::move(milestones_);
  }

 private:
  void TakeResult(const proto::Outcome& outcome) {
    const proto::Result& result = outcome.result();
    if (!outcome.carried()) {
      ++now_.evaluations;
      now_.device_seconds += result.device_seconds();
    }
    const CandidateRow& row = state_.candidates().rows()[outcome.id() - 1];
    const std::optional<Cell> cell = yardstick_.descriptors.CellOf(result.features());
    if (row.fitness == 0 || !cell) return;
    const double ms = result.timing().ms();
    const double speedup = yardstick_.baseline_ms > 0 ? yardstick_.baseline_ms / ms : row.fitness;
    const bool record = row.all_families && (now_.best_ms == 0 || ms < now_.best_ms);
    double& held = cells_[*cell];
    if (!record && speedup <= held) return;
    if (record) now_.best_ms = ms;
    now_.qd_score += std::max(speedup - held, 0.0);
    held = std::max(held, speedup);
    now_.cells = static_cast<int>(cells_.size());
    Mark();
  }

  void Mark() {
    if (!milestones_.empty() && milestones_.back().evaluations == now_.evaluations) {
      milestones_.pop_back();
    }
    milestones_.push_back(now_);
  }

  const TaskState& state_;
  const Yardstick& yardstick_;
  Milestone now_;
  std::map<Cell, double> cells_;
  std::vector<Milestone> milestones_;
};

}  // namespace

absl::StatusOr<std::vector<std::vector<Milestone>>> ReadTrajectories(
    const Store& store, const std::vector<Yardstick>& yardsticks) {
  std::vector<TaskTrajectory> tasks;
  for (const TaskState& state : store.state().tasks()) {
    tasks.emplace_back(state, yardsticks[tasks.size()]);
  }
  CallLog calls;
  LR_RETURN_IF_ERROR(store.Scan(1, [&](const proto::Event& event) -> absl::Status {
    if (event.has_settings() || event.has_task_added()) return absl::OkStatus();
    if (!event.has_entry()) tasks[event.task()].Take(event);
    if (event.entry().journal() != kCallJournal) return absl::OkStatus();
    proto::LlmEntry entry;
    if (!entry.ParseFromString(event.entry().content())) {
      return absl::DataLossError("a call's entry is damaged");
    }
    LR_RETURN_IF_ERROR(calls.Apply(entry));
    const int task = calls.at(entry.call()).asked.task();
    if (entry.has_ended() && task >= 0 && task < std::ssize(tasks)) {
      tasks[task].Pay(calls.task_costs().at(task));
    }
    return absl::OkStatus();
  }));
  std::vector<std::vector<Milestone>> trajectories;
  for (TaskTrajectory& task : tasks) trajectories.push_back(task.Finish());
  return trajectories;
}

}  // namespace landrace
