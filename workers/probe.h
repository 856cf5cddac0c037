// Finds a target's device from inside the sandbox.
#pragma once

#include "workers/sandbox/runner_process.h"

namespace landrace {

// Leaves the device open in `process`, if there is one. A device that only the sandbox keeps from
// working is a problem that says so, and is not passed over for a lesser one.
absl::StatusOr<proto::TargetFacts> ProbeTarget(RunnerProcess& process, proto::Target target,
                                               const ShouldStop& stop);

// Whether that is the problem.
bool BlamesSandbox(const proto::TargetFacts& facts);

}  // namespace landrace
