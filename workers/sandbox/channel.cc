#include "workers/sandbox/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <limits>
#include <string>

namespace landrace {
namespace {

constexpr size_t kLargestFrame = std::numeric_limits<int>::max();  // The most that a proto holds.

// Moves one frame in one direction.
class FrameTransfer {
 public:
  FrameTransfer(int socket, bool sending, const KeepWaiting& keep_waiting)
      : socket_(socket), sending_(sending), keep_waiting_(keep_waiting) {}

  bool Move(char* data, size_t size) {
    for (size_t done = 0; done < size;) {
      const int flags = MSG_NOSIGNAL | (keep_waiting_ ? MSG_DONTWAIT : 0);
      const ssize_t count = sending_ ? send(socket_, data + done, size - done, flags)
                                     : recv(socket_, data + done, size - done, flags);
      if (count > 0) {
        done += count;
        moved_ += count;
      } else if (count == 0 || (errno != EINTR && (errno != EAGAIN || !Await()))) {
        return false;
      }
    }
    return true;
  }

 private:
  bool Await() const {
    pollfd wanted{.fd = socket_, .events = static_cast<int16_t>(sending_ ? POLLOUT : POLLIN)};
    return poll(&wanted, 1, kChannelPollMs) > 0 || !keep_waiting_ || keep_waiting_(moved_);
  }

  int socket_;
  bool sending_;
  const KeepWaiting& keep_waiting_;
  size_t moved_ = 0;
};

}  // namespace

std::array<Descriptor, 2> MakeSocketPair() {
  std::array<int, 2> ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool SendMessage(int socket, const google::protobuf::MessageLite& message,
                 const KeepWaiting& keep_waiting) {
  const auto size = static_cast<uint32_t>(message.ByteSizeLong());
  std::string frame(reinterpret_cast<const char*>(&size), sizeof(size));
  return message.AppendToString(&frame) &&
         FrameTransfer(socket, true, keep_waiting).Move(frame.data(), frame.size());
}

bool ReceiveMessage(int socket, google::protobuf::MessageLite& message,
                    const KeepWaiting& keep_waiting) {
  constexpr size_t kPiece = size_t{1} << 20;
  FrameTransfer transfer(socket, false, keep_waiting);
  uint32_t size = 0;
  if (!transfer.Move(reinterpret_cast<char*>(&size), sizeof(size)) || size > kLargestFrame) {
    return false;
  }
  // The size may be a lie, so memory is taken only as bytes arrive.
  std::string bytes;
  for (size_t done = 0; done < size; done = bytes.size()) {
    bytes.resize(std::min<size_t>(size, done + kPiece));
    if (!transfer.Move(bytes.data() + done, bytes.size() - done)) return false;
  }
  return message.ParseFromString(bytes);
}

}  // namespace landrace
