#include "workers/channel.h"

#include <sys/socket.h>

#include <cerrno>
#include <cstdint>
#include <limits>
#include <string>

namespace landrace {
namespace {

// Calls `transfer(offset)` until `size` bytes have moved.
template <typename Transfer>
bool TransferAll(size_t size, const Transfer& transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = transfer(done);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    if (moved > 0) done += moved;
  }
  return true;
}

bool ReceiveBytes(int socket, char* data, size_t size) {
  return TransferAll(size, [&](size_t done) { return recv(socket, data + done, size - done, 0); });
}

}  // namespace

bool SendMessage(int socket, const google::protobuf::MessageLite& message) {
  const auto size = static_cast<uint32_t>(message.ByteSizeLong());
  std::string frame(reinterpret_cast<const char*>(&size), sizeof(size));
  message.AppendToString(&frame);
  return TransferAll(frame.size(), [&](size_t done) {
    return send(socket, frame.data() + done, frame.size() - done, MSG_NOSIGNAL);
  });
}

bool ReceiveMessage(int socket, google::protobuf::MessageLite& message) {
  constexpr uint32_t kLargest = std::numeric_limits<int>::max();
  uint32_t size = 0;
  if (!ReceiveBytes(socket, reinterpret_cast<char*>(&size), sizeof(size)) || size > kLargest) {
    return false;
  }
  std::string bytes(size, '\0');
  return ReceiveBytes(socket, bytes.data(), size) && message.ParseFromString(bytes);
}

}  // namespace landrace
