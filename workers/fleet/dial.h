// The client's end of a connection to a coordinator.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "workers/fleet/access.h"

namespace grpc {
class Channel;
class Status;
}  // namespace grpc

namespace landrace {

// What either end takes in one message. Tasks and logs travel in chunks.
constexpr int kLargestMessageBytes = 64 << 20;
constexpr int kChunkBytes = 1 << 20;

// Every call on the channel carries the token. Proxies are ignored.
absl::StatusOr<std::shared_ptr<grpc::Channel>> Dial(const Endpoint& endpoint);

// A call's outcome in the user's words. A token that is wrong, missing or not wanted gives
// Unauthenticated, also where it shows as a failure to connect.
absl::Status ExplainCall(const Endpoint& endpoint, const grpc::Status& status);

// For both ends, so that a call costs little.
std::vector<std::pair<const char*, int>> LeanChannelArguments();

// Turns off gRPC's checks on itself, and its log unless GRPC_VERBOSITY asks for it.
void QuietenGrpc();

}  // namespace landrace
