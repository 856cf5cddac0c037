// What clients can ask about campaigns, whether a coordinator has one run or serves many.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "coordinator/campaign.h"
#include "proto/campaigns.pb.h"

namespace landrace {

class CampaignDesk {
 public:
  virtual ~CampaignDesk() = default;

  // On the caller's thread, as it writes a whole run. Gives the campaign's name.
  virtual absl::StatusOr<std::string> Submit(const proto::Submission& submission) = 0;

  // The rest is for the coordinator's thread, and takes only what Names gives.
  virtual std::vector<std::string> Names() const = 0;
  virtual proto::CampaignStatus StatusOf(const std::string& name) const = 0;
  virtual std::filesystem::path FolderOf(const std::string& name) const = 0;
  virtual absl::Status Cancel(const std::string& name) = 0;
};

// The name that a client means by these words: itself, its number, or nothing for the only one.
absl::StatusOr<std::string> ResolveCampaignName(const CampaignDesk& desk, const std::string& words);

// `live` is null for a run that no coordinator has. Its state is then finished or cancelled.
proto::CampaignStatus StatusOfRun(const Store& store, const Campaign* live);

}  // namespace landrace
