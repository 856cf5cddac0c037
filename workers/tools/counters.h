// The metrics that Nsight Compute is asked for, and what is made of its answer.
#pragma once

#include <string>

#include "proto/evaluation.pb.h"
#include "task/status.h"

namespace landrace {

std::string CounterMetrics();  // For ncu's --metrics.

// `report` is from `ncu --csv --print-units base`, and its last `launches` kernels are the plan's.
// A metric that the device lacks leaves its counter at 0. An error gives ncu's own, if it has one.
absl::StatusOr<proto::Counters> ReadCounters(const std::string& report, int launches);

}  // namespace landrace
