// Reads a CUDA plan's hardware counters with Nsight Compute.
#pragma once

#include <string>

#include "proto/evaluation.pb.h"
#include "workers/tools/tool_run.h"

namespace landrace {

class NsightCompute {
 public:
  // Why no run can give counters: ncu is missing, or cannot work on this host. Else empty.
  std::string Obstacle() const;

  // The message of an error says why there are no counters. DeadlineExceeded if it took too long.
  absl::StatusOr<proto::Counters> Profile(const proto::SingleRun& run, double seconds,
                                          const ShouldStop& stop);

 private:
  std::string refusal_;
};

}  // namespace landrace
