// Which keys may go where. A run's settings can come from anyone, so a variable that they name goes
// only to a server for which this user has once named it.
#pragma once

#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

// For this process, and where the user's data folder can be written, for good.
void AllowKey(const proto::ModelSettings& model);

}  // namespace landrace
