#include "emitters/llm/pacing.h"

#include <algorithm>

namespace landrace {

double ModelPacing::Spent() const {
  const auto share = [](double used, double limit) { return limit > 0 ? used / limit : 0; };
  return std::max(share(state_.search_seconds(), settings_.budget_seconds()),
                  share(state_.candidates().size(), static_cast<double>(settings_.evaluations())));
}

bool ModelPacing::OpeningHadItsShare() const { return Spent() >= 0.3; }

bool ModelPacing::InLastSeconds() const {
  const double budget = settings_.budget_seconds();
  return budget > 0 && state_.search_seconds() >= budget - std::min(0.1 * budget, 3.0);
}

bool ModelPacing::NearTheLimit() const {
  constexpr double kNear = 0.95;
  const proto::Task& task = state_.definition().task();
  const proto::Candidate* leader = state_.Leader();
  // A reference may read less than its inputs, and a warm cache is faster than the memory.
  const bool has_limit = task.references().empty() && !task.warm_cache();
  return has_limit && !settings_.no_early_stop() && leader != nullptr &&
         leader->profile().bandwidth_share() >= kNear;
}

void ModelPacing::SetCallsInFlight(int calls) {
  while (std::ssize(spent_when_asked_) > calls) spent_when_asked_.pop_front();
  spent_when_asked_.resize(calls, Spent());
}

bool ModelPacing::OthersMustWait() const {
  constexpr double kShareDuringACall = 0.15;
  if (spent_when_asked_.empty()) return false;
  const int64_t promised = state_.candidates().size() + std::ssize(spent_when_asked_);
  return Spent() >= spent_when_asked_.front() + kShareDuringACall ||
         (settings_.evaluations() > 0 && promised >= settings_.evaluations());
}

}  // namespace landrace
