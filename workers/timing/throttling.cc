#include "workers/timing/throttling.h"

#include "workers/timing/sampling.h"

namespace landrace {

bool ThrottleWatch::IsThrottled(double clock_hz) {
  constexpr size_t kRemembered = 63;
  constexpr double kLeastShare = 0.9;
  if (clock_hz <= 0) return false;
  recent_hz_.push_back(clock_hz);
  if (recent_hz_.size() > kRemembered) recent_hz_.pop_front();
  return clock_hz < kLeastShare * MedianTiming({recent_hz_.begin(), recent_hz_.end()}).ms();
}

}  // namespace landrace
