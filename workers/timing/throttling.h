// Tells the samples that a device took with its clock down. Pure.
#pragma once

#include <deque>

namespace landrace {

// The usual clock is the median of the last readings, so a device that stays slow, as under a power
// cap, soon stops counting as throttled.
class ThrottleWatch {
 public:
  // Takes in the reading too. One of 0 is from a device that has none.
  bool IsThrottled(double clock_hz);

 private:
  std::deque<double> recent_hz_;
};

}  // namespace landrace
