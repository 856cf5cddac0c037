// The deadline of one run of a kernel, which only the end of the process can enforce.
#pragma once

#include <sys/time.h>

#include <atomic>
#include <chrono>
#include <cstdint>

namespace landrace {

// When the run in progress must be over, in nanoseconds of the steady clock; 0 between runs.
using PostedDeadline = std::atomic<int64_t>;

inline int64_t SteadyNanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Ends the process with SIGALRM, unless it is destroyed in time. A kernel on a CPU could disarm
// that, so the deadline is also posted in memory that the parent watches.
class RunDeadline {
 public:
  static inline PostedDeadline* posted = nullptr;  // Null in a process that nobody watches.

  explicit RunDeadline(double seconds) { Set(static_cast<int64_t>(seconds * 1e6)); }
  RunDeadline(const RunDeadline&) = delete;
  ~RunDeadline() { Set(0); }

 private:
  static void Set(int64_t microseconds) {
    if (posted != nullptr)
      *posted = microseconds == 0 ? 0 : SteadyNanoseconds() + microseconds * 1000;
    const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }
};

}  // namespace landrace
