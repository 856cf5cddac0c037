// The last steps of confinement, which a process takes on itself and cannot undo.
#pragma once

#include "proto/runner.pb.h"
#include "workers/sandbox/descriptor.h"

namespace landrace {

// `guards` are those of its namespaces. It adds its own, reports them on `socket`, and closes that.
// Then it runs the command, or returns if there is none.
void BecomeInmate(const proto::Confinement& confinement, proto::Guards guards, Descriptor socket);

}  // namespace landrace
