#include "emitters/tuning/history.h"

#include <algorithm>
#include <cmath>

namespace landrace::tuning {
namespace {

void Standardise(std::vector<std::optional<float>>& values) {
  double sum = 0;
  double squares = 0;
  int count = 0;
  for (const std::optional<float>& value : values) {
    if (!value) continue;
    sum += *value;
    squares += static_cast<double>(*value) * *value;
    ++count;
  }
  if (count == 0) return;
  const double mean = sum / count;
  const double deviation = std::sqrt(std::max(squares / count - mean * mean, 1e-10));
  for (std::optional<float>& value : values) {
    if (value) value = static_cast<float>((*value - mean) / deviation);
  }
}

}  // namespace

bool History::Add(uint64_t key, const Point& point) {
  if (!index_.emplace(key, size()).second) return false;
  trials_.push_back({point});
  return true;
}

void History::SetSpeed(uint64_t key, double speed) {
  const int index = index_.at(key);
  std::optional<double>& held = trials_[index].speed;
  results_ += held ? 0 : 1;
  if (held) ranking_.erase({-*held, index});
  held = std::isfinite(speed) && speed > 0 ? speed : 0;
  if (*held > 0) ranking_.emplace(-speed, index);
}

std::vector<int> History::Fastest(int count) const {
  std::vector<int> fastest;
  for (auto next = ranking_.begin(); next != ranking_.end() && count-- > 0; ++next) {
    fastest.push_back(next->second);
  }
  return fastest;
}

std::vector<int> History::Digest(int count, Rng& rng) const {
  const std::vector<int> fastest = Fastest(count / 2);
  std::set<int> chosen(fastest.begin(), fastest.end());
  for (int i = std::max(size() - count / 4, 0); i < size(); ++i) chosen.insert(i);
  while (static_cast<int>(chosen.size()) < std::min(count, size())) {
    chosen.insert(DrawBelow(trials_.size(), rng));
  }
  return {chosen.begin(), chosen.end()};
}

Scores History::Score(const std::vector<int>& chosen, double power) const {
  constexpr double kLeastRatio = 1e-3;  // Or one stalled run would flatten all the others.
  Scores scores{std::vector<std::optional<float>>(chosen.size())};
  float highest = 0;
  float lowest = 0;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const double speed = trials_[chosen[i]].speed.value_or(0);
    if (speed == 0) continue;
    const double ratio = std::max(speed / -ranking_.begin()->first, kLeastRatio);
    const auto score =
        static_cast<float>(power == 0 ? std::log(ratio) : std::pow(ratio, power) - 1);
    scores.values[i] = score;
    lowest = std::min(lowest, score);
    if (scores.best >= 0 && score <= highest) continue;
    highest = score;
    scores.best = static_cast<int>(i);
  }
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (trials_[chosen[i]].speed == 0.0) scores.values[i] = lowest < 0 ? 1.1F * lowest : -1;
  }
  Standardise(scores.values);
  return scores;
}

}  // namespace landrace::tuning
