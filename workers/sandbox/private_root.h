// Where there is no Landlock, files are guarded by a root that has only what is allowed.
#pragma once

#include "proto/runner.pb.h"

namespace landrace {

// The process must be alone in a mount namespace of its own, which is of no use after a failure.
bool EnterPrivateRoot(const proto::Confinement& confinement);

}  // namespace landrace
