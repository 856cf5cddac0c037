// The least work that a task needs, and the least time that a device could do it in.
#pragma once

#include <cstdint>

#include "proto/device.pb.h"
#include "task/task.h"

namespace landrace {

struct Cost {
  int64_t read_bytes = 0;     // Each input element that is used, once. Never an overestimate.
  int64_t written_bytes = 0;  // Each output element, once.
  double flops = 0;           // Of contractions only.

  int64_t bytes() const { return read_bytes + written_bytes; }
};

Cost CompulsoryCost(const Task& task);

// The larger of the memory time and the arithmetic time. Reads that writes balance go at the copy
// rate, and the reads beyond them at the read rate, which is higher.
double RooflineMs(const Cost& cost, const proto::Ceilings& ceilings);

}  // namespace landrace
