// How a stopped search gets its winner, and which elites get counters. Pure.
#pragma once

#include <cstdint>
#include <vector>

#include "archive/task_state.h"
#include "proto/store.pb.h"

namespace landrace {

struct Remeasurement {
  int64_t candidate = 0;
  proto::Purpose purpose = proto::PURPOSE_UNSPECIFIED;
};

struct FailedFinalists {
  int all = 0;
  int proven = 0;  // Those that had passed every family before.
};

// What to measure next, once all that was asked for is answered. The few fittest are compared anew,
// and the best of them is confirmed. Empty once there is a winner, or nobody is left.
// After many failures it turns to the leader. Once many leaders have failed too, it skips ever
// further down the ranking, since the fittest then share a fault.
std::vector<Remeasurement> NextFinals(const TaskState& state, FailedFinalists failures);

// The candidate that has passed its confirmation, or null.
const proto::Candidate* Winner(const TaskState& state);

// The elite that should run under Nsight Compute now, or null. A run takes seconds, so beyond the
// winner their number grows with the search's time. None is asked after one has got no counters.
const proto::Candidate* NextForCounters(const proto::Settings& settings, const TaskState& state,
                                        double search_seconds);

}  // namespace landrace
