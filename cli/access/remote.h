// For commands that read a run or a knowledge base, here or from a coordinator.
#pragma once

#include <memory>

#include "archive/store.h"
#include "cli/flags/invocation.h"
#include "workers/fleet/access.h"

namespace landrace {

// From --connect and --token-file.
Route ReadRoute(const Invocation& invocation);
absl::StatusOr<Endpoint> ReadEndpoint(const Invocation& invocation);

class CampaignClient;

// Unavailable within seconds if nothing answers there.
absl::StatusOr<CampaignClient> ReachCampaigns(const Route& route);

struct ReadableRun {
  std::unique_ptr<PrivateFolder> copy;  // Holds the log of a coordinator's campaign.
  std::unique_ptr<Store> store;
};

absl::StatusOr<ReadableRun> CopyCampaign(const CampaignClient& client, const std::string& name);

// The run in `invocation.folder`. With --connect that names a campaign instead, and may be empty if
// the coordinator has just one. Such a run has no best files.
absl::StatusOr<ReadableRun> OpenRunToRead(const Invocation& invocation);

}  // namespace landrace
