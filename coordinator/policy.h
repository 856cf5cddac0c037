// When a search stops, and how far ahead it proposes. Pure.
#pragma once

#include "archive/task_state.h"
#include "proto/store.pb.h"
#include "task/task.h"

namespace landrace {

bool EvalsAreSpent(const proto::Settings& settings, const TaskState& state);
bool BudgetIsSpent(const proto::Settings& settings, double search_seconds);

// The least time that the device's measured ceilings allow, or 0 where they set no limit: they are
// unknown, the task stays in the cache and is timed there, or its reference may read only a part of
// its inputs.
double LimitMs(const Task& task, const proto::Device& device);
// The same for its traffic alone, which is what a search may stop at. Arithmetic is no sure bound:
// a kernel can skip the zeros of a transposed convolution, or what a causal mask hides.
double TrafficLimitMs(const Task& task, const proto::Device& device);

// The leader is within 2% of `limit_ms`, and no slower than the baseline.
bool LeaderIsAtLimit(const proto::Settings& settings, const TaskState& state, double limit_ms);

// Whether a stopped task's reason to stop no longer holds, under these settings.
bool ShouldReopen(const proto::Settings& settings, const TaskState& state, double limit_ms);

// How many candidates one worker needs in flight to keep its device busy. Any more would only be
// chosen with less knowledge.
int UsefulDepth(const TaskState& state);

}  // namespace landrace
