#include "archive/bandit.h"

#include <algorithm>

namespace landrace {

std::string ArmName(const std::string& emitter, const std::string& arm) {
  return emitter + "/" + arm;
}

void Bandit::Reward(const std::string& arm, double gain, double seconds) {
  // What pays early in a search is not what pays late.
  constexpr double kDecay = 0.98;
  constexpr double kLeastSeconds = 1e-3;
  for (auto& [name, record] : arms_) {
    record.set_results(record.results() * kDecay);
    record.set_gain(record.gain() * kDecay);
    record.set_seconds(record.seconds() * kDecay);
  }
  proto::ArmRecord& record = arms_[arm];
  record.set_name(arm);
  record.set_results(record.results() + 1);
  record.set_gain(record.gain() + gain);
  record.set_seconds(record.seconds() + std::max(seconds, kLeastSeconds));
}

double Bandit::Advantage(const std::string& arm) const {
  // Every arm starts as if it had had this many average results.
  constexpr double kPriorResults = 4;
  double results = 0;
  double gain = 0;
  double seconds = 0;
  for (const auto& [name, record] : arms_) {
    results += record.results();
    gain += record.gain();
    seconds += record.seconds();
  }
  const auto own = arms_.find(arm);
  if (own == arms_.end() || gain <= 0) return 1;
  const double rate = (own->second.gain() + kPriorResults * gain / results) /
                      (own->second.seconds() + kPriorResults * seconds / results);
  return std::clamp(rate / (gain / seconds), 0.4, 3.0);
}

void Bandit::Load(const proto::TaskRecord& record) {
  for (const proto::ArmRecord& arm : record.arms()) arms_[arm.name()] = arm;
}

void Bandit::Save(proto::TaskRecord& record) const {
  for (const auto& [name, arm] : arms_) *record.add_arms() = arm;
}

}  // namespace landrace
