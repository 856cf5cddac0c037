// Serves a dispatcher, and a knowledge base, over gRPC.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "coordinator/dispatcher.h"
#include "llm/embedder.h"
#include "task/status.h"

namespace landrace {

struct HostAndPort {
  std::string host;
  int port = 0;
};

absl::StatusOr<HostAndPort> ParseHostAndPort(const std::string& address);

// InvalidArgument unless the address is empty, or HOST:PORT on loopback.
absl::Status CheckListenAddress(const std::string& address);

struct ServedKnowledge {
  std::filesystem::path folder;        // Empty for none.
  std::unique_ptr<Embedder> embedder;  // May be null.
};

class Server {
 public:
  // An empty address gives a socket that only this user can reach, and port 0 any free port.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::string& address,
                                                       Dispatcher& dispatcher,
                                                       ServedKnowledge knowledge = {});
  static absl::StatusOr<std::unique_ptr<Server>> StartWithoutRun(const std::string& address,
                                                                 ServedKnowledge knowledge);
  // Closes the dispatcher, and returns within a second or so.
  virtual ~Server() = default;

  // What workers connect to.
  virtual const std::string& address() const = 0;
};

}  // namespace landrace
