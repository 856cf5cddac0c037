// How long a worker waits for a compiler or a kernel.
#pragma once

namespace landrace {

struct Deadlines {
  double compile_seconds = 60;
  // For one run of a launch plan. With 0 it suits the device and the anchor's time.
  double run_seconds = 0;
};

}  // namespace landrace
