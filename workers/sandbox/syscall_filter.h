// seccomp: the system calls that reach beyond the sandbox fail. The rest are left alone, since
// what a GPU's driver needs is not known.
#pragma once

#include "proto/runner.pb.h"

namespace landrace {

// Binds this thread, and all that it starts, for good. `guards` are those already in force.
bool FilterSystemCalls(const proto::Confinement& confinement, const proto::Guards& guards);

}  // namespace landrace
