#include "dashboard/hang_up.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "absl/strings/numbers.h"

namespace landrace {
namespace {

bool WasAcceptedAt(const SocketPlace& listener, int descriptor) {
  const SocketPlace place = PlaceOfSocket(descriptor);
  return place.port != 0 && place.port == listener.port &&
         (place.host == listener.host || listener.host == "0.0.0.0" || listener.host == "::");
}

}  // namespace

SocketPlace PlaceOfSocket(int descriptor) {
  sockaddr_storage storage = {};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  SocketPlace place;
  if (getsockname(descriptor, address, &size) != 0 ||
      (storage.ss_family != AF_INET && storage.ss_family != AF_INET6) ||
      getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0 ||
      !absl::SimpleAtoi(port.data(), &place.port)) {
    return {};
  }
  place.host = host.data();
  return place;
}

void HangUpOn(const SocketPlace& listener) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    int descriptor = -1;
    if (!absl::SimpleAtoi(entry.path().filename().string(), &descriptor)) continue;
    // Only sockets are copied, as closing a file's copy would drop its locks.
    if (!WasAcceptedAt(listener, descriptor)) continue;
    // Its owner may close it at any moment, and the number then goes to something else.
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) continue;
    if (WasAcceptedAt(listener, copy)) shutdown(copy, SHUT_RDWR);
    close(copy);
  }
}

}  // namespace landrace
