// How long a worker waits for a compiler, a kernel or a tool, and how much a compiler may take.
#pragma once

#include <cstdint>

namespace landrace {

struct Deadlines {
  double compile_seconds = 60;
  // For one run of a launch plan. With 0 it suits the device and the anchor's time.
  double run_seconds = 0;
  double tool_seconds = 20;                  // For one run under compute-sanitizer or ncu.
  int64_t compile_bytes = int64_t{8} << 30;  // Of memory, and at most half of the host's.
};

}  // namespace landrace
