// proto/campaigns.proto over gRPC: both ends.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "archive/store.h"
#include "proto/campaigns.pb.h"
#include "workers/fleet/access.h"

namespace grpc {
class Channel;
class Service;
}  // namespace grpc

namespace landrace {

class CampaignDesk;
class Coordinator;

std::unique_ptr<grpc::Service> MakeCampaignService(Coordinator& coordinator, CampaignDesk& desk);

class CampaignClient {
 public:
  static constexpr std::chrono::seconds kPatience{120};

  static absl::StatusOr<CampaignClient> Connect(const Route& route);

  absl::StatusOr<proto::CampaignStatus> Submit(const proto::Submission& submission) const;
  absl::StatusOr<proto::CoordinatorStatus> Status(const std::string& name,
                                                  std::chrono::seconds patience = kPatience) const;
  absl::StatusOr<proto::CampaignStatus> Cancel(const std::string& name) const;
  // Makes a run in the folder from the campaign's log so far.
  absl::StatusOr<std::unique_ptr<Store>> Copy(const std::string& name,
                                              const std::filesystem::path& folder) const;

 private:
  Endpoint endpoint_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace landrace
