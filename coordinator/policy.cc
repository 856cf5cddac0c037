#include "coordinator/policy.h"

#include <algorithm>
#include <cmath>

#include "archive/fitness.h"
#include "task/roofline.h"

namespace landrace {

bool EvalsAreSpent(const proto::Settings& settings, const TaskState& state) {
  return settings.evaluations() > 0 && state.evaluations() >= settings.evaluations();
}

bool BudgetIsSpent(const proto::Settings& settings, double search_seconds) {
  return settings.budget_seconds() > 0 && search_seconds >= settings.budget_seconds();
}

double LimitMs(const Task& task, const proto::Device& device) {
  if (!task.has_graph()) return 0;
  Cost cost = CompulsoryCost(task);
  // Tensor cores pass the measured arithmetic many times over, so only the memory limits them.
  if (device.compute_capability() >= 70) cost.flops = 0;
  if (task.warm_cache && cost.bytes() <= device.l2_bytes()) return 0;
  const double ms = RooflineMs(cost, device.ceilings());
  return std::isfinite(ms) ? ms : 0;
}

double TrafficLimitMs(const Task& task, const proto::Device& device) {
  proto::Device without_arithmetic = device;
  without_arithmetic.mutable_ceilings()->clear_f32_flops_per_second();
  return LimitMs(task, without_arithmetic);
}

bool LeaderIsAtLimit(const proto::Settings& settings, const TaskState& state, double limit_ms) {
  constexpr double kCloseEnough = 0.98;
  const proto::Candidate* leader = state.Leader();
  return !settings.no_early_stop() && leader != nullptr &&
         limit_ms >= kCloseEnough * leader->search().timing().ms() &&
         (leader->id() == kAnchorId || Fitness(leader->search()) >= 1);
}

bool ShouldReopen(const proto::Settings& settings, const TaskState& state, double limit_ms) {
  switch (state.stop_reason()) {
    case proto::STOP_REASON_BUDGET:
    case proto::STOP_REASON_EVALS:
      return !EvalsAreSpent(settings, state) && !BudgetIsSpent(settings, state.search_seconds());
    case proto::STOP_REASON_ROOFLINE:
      return !LeaderIsAtLimit(settings, state, limit_ms);
    default:
      return false;
  }
}

int UsefulDepth(const TaskState& state) {
  constexpr size_t kRecent = 32;
  constexpr double kSlack = 2;
  double compile_seconds = 0;
  std::vector<double> device_seconds;
  for (int64_t id = state.candidates().size(); id > 0 && device_seconds.size() < kRecent; --id) {
    if (state.unanswered().contains(id)) continue;
    compile_seconds += state.Find(id)->compile_seconds();
    device_seconds.push_back(state.Find(id)->device_seconds());
  }
  if (device_seconds.empty()) return 2;
  // Little's law. A low quantile, as a run of quick losers is what would leave the device idle.
  const auto quick = device_seconds.begin() + static_cast<int>(device_seconds.size() / 3);
  std::nth_element(device_seconds.begin(), quick, device_seconds.end());
  const double compiling =
      compile_seconds / static_cast<double>(device_seconds.size()) / std::max(*quick, 1e-3);
  return static_cast<int>(std::min(std::ceil(kSlack * (compiling + 1)), 1024.0));
}

}  // namespace landrace
