// Serves a coordinator, its campaigns and a knowledge base over gRPC, with health and reflection.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "llm/embedder.h"
#include "task/status.h"
#include "workers/fleet/access.h"
#include "workers/fleet/certificates.h"

namespace landrace {

class CampaignDesk;
class Coordinator;

struct Listening {
  // HOST:PORT, where port 0 is any free one. Empty for a socket that only this user can reach.
  std::string address;
  // Every call of every service must bring it. Any address but loopback needs one.
  std::string token;
  TlsIdentity identity;              // With a token.
  std::filesystem::path token_file;  // If the user has named one.
  std::string advertised;  // The host that others should dial, if not the address's or this one.
};

struct ServedKnowledge {
  std::filesystem::path folder;        // Empty for none.
  std::unique_ptr<Embedder> embedder;  // May be null.
};

class Server {
 public:
  // Both outlive the server. The desk may be null.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Listening& listening,
                                                       Coordinator& coordinator,
                                                       CampaignDesk* desk = nullptr,
                                                       ServedKnowledge knowledge = {});
  static absl::StatusOr<std::unique_ptr<Server>> StartWithoutRun(const Listening& listening,
                                                                 ServedKnowledge knowledge);
  // Closes the coordinator, and returns within a second or so.
  virtual ~Server() = default;

  // What it listens on, with the port that it got.
  virtual const std::string& address() const = 0;
  // What others connect to.
  virtual const std::string& advertised() const = 0;
  // What this user's own processes on this machine connect to, with no token.
  virtual const std::string& local_address() const = 0;
  virtual const Listening& listening() const = 0;
};

}  // namespace landrace
