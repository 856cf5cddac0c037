// Finds out soon whether a coordinator is there at all.
#pragma once

#include "workers/fleet/access.h"

namespace landrace {

// Unavailable if the address neither takes nor refuses a connection within a few seconds, as when
// its process is suspended or its host is down; a call would wait 20 s for that. A refusal is left
// for the call to explain. A coordinator that is only busy greets at once.
absl::Status AwaitGreeting(const Endpoint& endpoint);

}  // namespace landrace
