// Length-prefixed messages over a socket, between a worker and its runners.
#pragma once

#include <google/protobuf/message_lite.h>

namespace landrace {

// Where a runner finds its end of the socket pair. Standard output is not safe from kernels.
constexpr int kRunnerSocket = 3;

// Both block, and give false once the other end is gone.
bool SendMessage(int socket, const google::protobuf::MessageLite& message);
bool ReceiveMessage(int socket, google::protobuf::MessageLite& message);

}  // namespace landrace
