#include "cli/tune/replay.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "emitters/tuning/tuner.h"

namespace landrace::tuning {
namespace {

Space LegalSpace(const RecordedSpace& recorded) {
  Space space;
  for (const RecordedParameter& each : recorded.parameters) {
    space.parameters.push_back(each.parameter);
  }
  space.allows = [&recorded](const Point& point) { return recorded.results.contains(point); };
  std::vector<Point>& listed = space.listed.emplace();
  for (const auto& [point, result] : recorded.results) listed.push_back(point);
  return space;
}

bool ObjectivesArePositive(const RecordedSpace& recorded) {
  return std::all_of(recorded.results.begin(), recorded.results.end(),
                     [](const auto& entry) { return entry.second.objective.value_or(1) > 0; });
}

}  // namespace

Replay ReplaySearch(const RecordedSpace& recorded, int64_t evaluations, uint64_t seed) {
  const bool positive = ObjectivesArePositive(recorded);
  const auto speed_at = [&](const std::optional<Point>& point) -> double {
    const auto objective = point ? recorded.results.at(*point).objective : std::nullopt;
    if (!objective) return 0;
    const double size = positive ? *objective : std::exp(std::asinh(*objective));
    return recorded.higher_is_better ? size : 1 / size;
  };

  Replay replay{seed};
  Tuner tuner(LegalSpace(recorded), seed);
  while (std::ssize(replay.tried) < evaluations && !tuner.UsedUp()) {
    const std::optional<Point> point = tuner.Ask();
    if (!point) continue;
    tuner.Tell(*point, speed_at(point));
    replay.tried.push_back(*point);
    if (speed_at(point) > speed_at(replay.best)) replay.best = point;
  }

  double top_speed = 0;
  for (const auto& [point, result] : recorded.results) {
    if (speed_at(point) <= top_speed) continue;
    top_speed = speed_at(point);
    replay.optimum = point;
  }
  if (positive && replay.optimum) replay.share = speed_at(replay.best) / top_speed;
  return replay;
}

}  // namespace landrace::tuning
