// Ends the connections that a server has accepted, which httplib has no call for.
#pragma once

#include <string>

namespace landrace {

// Where a socket is bound, as numbers. Any other descriptor has port 0.
struct SocketPlace {
  std::string host;
  int port = 0;
};

SocketPlace PlaceOfSocket(int descriptor);

// Shuts down this process's sockets that a listener at this place has accepted. Their owners still
// close them.
void HangUpOn(const SocketPlace& listener);

}  // namespace landrace
