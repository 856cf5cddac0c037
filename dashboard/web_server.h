// Serves the live page and its documents over HTTP, on threads of its own.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "coordinator/server.h"
#include "task/status.h"

namespace landrace {

// The JSON of one key, or NotFound. `run` is the campaign that the page shows, if it names one.
// Several threads may call it at once.
using DocumentSource =
    std::function<absl::StatusOr<std::string>(const std::string& run, const std::string& key)>;

class WebServer {
 public:
  // Any address but loopback needs a token, and a token brings TLS.
  static absl::StatusOr<std::unique_ptr<WebServer>> Start(const Listening& listening,
                                                          DocumentSource source);
  // Hangs up on every client, and waits for the calls of `source` that are under way.
  virtual ~WebServer() = default;

  virtual const std::string& url() const = 0;
};

}  // namespace landrace
