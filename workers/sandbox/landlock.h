// Landlock: which files a process may use, and that it may not reach processes outside.
#pragma once

#include "proto/runner.pb.h"

namespace landrace {

int LandlockAbi();  // 0 where the host has none.

// Binds this thread, and all that it starts, for good. Gives the ABI in force, or 0.
int RestrictWithLandlock(const proto::Confinement& confinement);

}  // namespace landrace
