// A worker's calls to its coordinator, each retried while that is out of reach.
#pragma once

#include <memory>
#include <string>

#include "proto/coordinator.pb.h"
#include "workers/fleet/access.h"

namespace landrace {

// Safe from any thread. A call gives Unavailable once patience has run out, Unauthenticated at once
// for a refused token, and Cancelled once the link is closed.
class CoordinatorLink {
 public:
  // A route through a folder is followed anew after each failure, as the coordinator may have
  // moved.
  CoordinatorLink(Route route, double patience_seconds);
  ~CoordinatorLink();

  absl::StatusOr<proto::JoinReply> Join(const proto::JoinRequest& request);
  absl::StatusOr<proto::TakeLeasesReply> TakeLeases(const proto::TakeLeasesRequest& request);
  absl::StatusOr<proto::ReportReply> Report(const proto::ReportRequest& request);
  // Chunk by chunk, and checked against its hash.
  absl::StatusOr<proto::Workload> FetchWorkload(const std::string& key);

  // Ends the calls in progress.
  void Close();
  // One brief try, which works after Close too.
  void Leave(const std::string& worker_id);

 private:
  class Calls;
  std::unique_ptr<Calls> calls_;
};

}  // namespace landrace
