// A winner beside the PyTorch module that its task came from.
#pragma once

#include <cstdint>

#include "proto/evaluation.pb.h"
#include "task/task.h"
#include "workers/sandbox/runner_process.h"

namespace landrace {

// Exports the plan, and has Python compare it with the module and time it in turn with eager and
// torch.compile. The device's memory should be free. The only error is Cancelled.
//
// The verdict is CORRECT if the two agree, with `peers` and `comparison` (over the faster peer)
// unless `reason` says why nothing was timed. It is WRONG if they disagree. Without a verdict,
// `reason` says why they could not be compared.
absl::StatusOr<proto::Result> MeetPeers(const Task& task, const proto::LaunchPlan& plan,
                                        const proto::Device& device, uint64_t seed,
                                        const ShouldStop& stop);

}  // namespace landrace
