#include "coordinator/finals.h"

#include <algorithm>

#include "archive/fitness.h"

namespace landrace {
namespace {

std::vector<const proto::Candidate*> Finalists(const TaskState& state, FailedFinalists failures) {
  constexpr int kFinalists = 3;
  constexpr int kPatience = 4;
  constexpr double kWithinReach = 0.05;  // Beyond the noise.
  const bool many_failed = failures.all >= kPatience;
  if (many_failed && failures.proven < kPatience && state.Leader() != nullptr)
    return {state.Leader()};
  const int skipped = many_failed ? 2 << std::min(failures.all - kPatience, 20) : 0;
  std::vector<const proto::Candidate*> finalists = state.Fittest(skipped + kFinalists);
  if (finalists.empty()) return finalists;
  finalists.erase(finalists.begin(),
                  finalists.begin() + std::min<int64_t>(skipped, std::ssize(finalists) - 1));
  const proto::Measurement& top = finalists[0]->search();
  std::erase_if(finalists, [&](const proto::Candidate* finalist) {
    const proto::Measurement& own = finalist->search();
    return IsAhead(Fitness(top), Noise(top.timing()) + kWithinReach, Fitness(own),
                   Noise(own.timing()) + kWithinReach);
  });
  return finalists;
}

}  // namespace

std::vector<Remeasurement> NextFinals(const TaskState& state, FailedFinalists failures) {
  if (Winner(state) != nullptr) return {};
  const std::vector<const proto::Candidate*> finalists = Finalists(state, failures);
  std::vector<Remeasurement> next;
  for (const proto::Candidate* finalist : finalists) {
    if (finalists.size() > 1 && !finalist->has_confirmation()) {
      next.push_back({finalist->id(), proto::PURPOSE_COMPARE});
    }
  }
  if (!next.empty() || finalists.empty()) return next;
  const auto best = std::max_element(finalists.begin(), finalists.end(), [](auto* a, auto* b) {
    return Fitness(a->confirmation()) < Fitness(b->confirmation());
  });
  return {{(*best)->id(), proto::PURPOSE_CONFIRM}};
}

const proto::Candidate* Winner(const TaskState& state) { return state.Confirmed(); }

const proto::Candidate* NextForCounters(const proto::Settings& settings, const TaskState& state,
                                        double search_seconds) {
  constexpr double kSecondsEachWhileSearching = 60;
  constexpr double kSecondsEachInTheEnd = 10;
  if (settings.no_counters() || state.binding().device().target() != proto::TARGET_CUDA ||
      state.counters_refusal_event() != 0) {
    return nullptr;
  }
  const proto::Candidate* winner = state.stopped() ? Winner(state) : nullptr;
  if (winner != nullptr && winner->counters_event() == 0) return winner;
  const double allowed = state.stopped() ? 1 + search_seconds / kSecondsEachInTheEnd
                                         : search_seconds / kSecondsEachWhileSearching;
  if (state.counters_asked() + 1 > allowed) return nullptr;
  for (const proto::Elite& elite : state.archive().Elites()) {
    if (state.Find(elite.id())->counters_event() == 0) return state.Find(elite.id());
  }
  return nullptr;
}

}  // namespace landrace
