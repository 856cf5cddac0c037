#include "cli/access/remote.h"

#include "cli/access/greeting.h"
#include "coordinator/campaign_service.h"

namespace landrace {

Route ReadRoute(const Invocation& invocation) {
  return {invocation.connect.value_or(kServedFolder), invocation.service.token_file};
}

absl::StatusOr<Endpoint> ReadEndpoint(const Invocation& invocation) {
  return FindEndpoint(ReadRoute(invocation));
}

absl::StatusOr<CampaignClient> ReachCampaigns(const Route& route) {
  LR_ASSIGN_OR_RETURN(const Endpoint endpoint, FindEndpoint(route));
  LR_RETURN_IF_ERROR(AwaitGreeting(endpoint));
  return CampaignClient::Connect(route);
}

absl::StatusOr<ReadableRun> CopyCampaign(const CampaignClient& client, const std::string& name) {
  ReadableRun run;
  LR_ASSIGN_OR_RETURN(run.copy, PrivateFolder::Create());
  LR_ASSIGN_OR_RETURN(run.store, client.Copy(name, run.copy->path()));
  return run;
}

absl::StatusOr<ReadableRun> OpenRunToRead(const Invocation& invocation) {
  if (invocation.connect) {
    LR_ASSIGN_OR_RETURN(const auto client, ReachCampaigns(ReadRoute(invocation)));
    return CopyCampaign(client, invocation.folder);
  }
  if (invocation.folder.empty()) {
    return absl::InvalidArgumentError("give a run's folder, or --connect and a campaign");
  }
  ReadableRun run;
  LR_ASSIGN_OR_RETURN(run.store, Store::OpenToRead(invocation.folder));
  return run;
}

}  // namespace landrace
