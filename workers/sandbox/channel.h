// Length-prefixed messages over a socket, between a worker and its child processes.
#pragma once

#include <google/protobuf/message_lite.h>

#include <array>
#include <cstddef>
#include <functional>

#include "workers/sandbox/descriptor.h"

namespace landrace {

// Where a child finds what its parent gave it. Standard output is not safe from kernels.
constexpr int kRunnerSocket = 3;
constexpr int kDeadlineFile = 4;  // Holds a PostedDeadline.
constexpr int kWardenSocket = 5;

constexpr int kChannelPollMs = 20;

// Asked after each kChannelPollMs in which nothing has moved, with the bytes moved so far.
using KeepWaiting = std::function<bool(size_t moved)>;

// Both ends are closed on exec; both are empty on failure.
std::array<Descriptor, 2> MakeSocketPair();

// Both give false once the other end is gone, or `keep_waiting` says no. Without it they block.
bool SendMessage(int socket, const google::protobuf::MessageLite& message,
                 const KeepWaiting& keep_waiting = nullptr);
bool ReceiveMessage(int socket, google::protobuf::MessageLite& message,
                    const KeepWaiting& keep_waiting = nullptr);

}  // namespace landrace
