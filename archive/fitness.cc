#include "archive/fitness.h"

#include <algorithm>
#include <cmath>

namespace landrace {

bool IsTime(const proto::Timing& timing) { return std::isfinite(timing.ms()) && timing.ms() > 0; }

proto::Measurement MeasurementOf(const proto::Result& result, uint64_t number) {
  proto::Measurement measurement;
  *measurement.mutable_timing() = result.timing();
  *measurement.mutable_anchor() = result.anchor();
  if (result.has_comparison()) *measurement.mutable_comparison() = result.comparison();
  measurement.set_confirmed(result.confirmed());
  measurement.set_event(number);
  return measurement;
}

double Fitness(const proto::Measurement& measurement) {
  if (!IsTime(measurement.timing()) || !IsTime(measurement.anchor())) return 0;
  const double fitness = measurement.anchor().ms() / measurement.timing().ms();
  return std::isfinite(fitness) ? fitness : 0;
}

double Noise(const proto::Timing& timing) {
  const double noise = (timing.high_ms() - timing.low_ms()) / (2 * timing.ms());
  return std::isfinite(noise) ? std::max(noise, 0.0) : 0;
}

bool IsAhead(double fitness, double noise, double other_fitness, double other_noise) {
  // Timers tick coarsely, so a few equal samples can claim an interval of no width.
  constexpr double kLeastNoise = 0.002;
  return fitness > other_fitness * (1 + std::max(std::hypot(noise, other_noise), kLeastNoise));
}

bool IsFasterThanAnchor(const proto::Measurement& measurement) {
  if (measurement.has_comparison()) return measurement.comparison().faster();
  return Fitness(measurement) > 1 && measurement.timing().high_ms() < measurement.anchor().low_ms();
}

}  // namespace landrace
