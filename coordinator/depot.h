// The campaigns of a lasting coordinator: a folder with a run's folder for each.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>

#include <string>

#include "coordinator/campaign_desk.h"
#include "coordinator/coordinator.h"
#include "coordinator/linked_campaign.h"

namespace landrace {

// But for Submit, it is for the coordinator's thread.
class Depot final : public CampaignDesk {
 public:
  // `offer` is as for AdmitSettings, and has the version.
  Depot(std::filesystem::path folder, proto::Settings offer, Coordinator& coordinator,
        LinkedCampaign::Teller tell);

  // Takes up the folder's campaigns. One that cannot go on is listed as failed.
  void Resume();
  // Puts away the campaigns that have ended. Call it many times a second.
  void Tend();
  // Pauses them all, for the next Resume.
  void Suspend();

  absl::StatusOr<std::string> Submit(const proto::Submission& submission) override;
  std::vector<std::string> Names() const override;
  proto::CampaignStatus StatusOf(const std::string& name) const override;
  std::filesystem::path FolderOf(const std::string& name) const override { return folder_ / name; }
  absl::Status Cancel(const std::string& name) override;

 private:
  struct Berth {
    std::string name;
    std::unique_ptr<Store> store;  // These two are null once it has ended.
    std::unique_ptr<LinkedCampaign> linked;
    proto::CampaignStatus ended;
  };

  absl::Status Reopen(Berth& berth);
  absl::Status Launch(Berth& berth);
  void NoteFailure(Berth& berth, const absl::Status& status);
  absl::Status WriteEnding(const Berth& berth, const proto::CampaignStatus& status) const;
  void PutAway(Berth& berth);

  const std::filesystem::path folder_;
  const proto::Settings offer_;
  Coordinator& coordinator_;
  const LinkedCampaign::Teller tell_;
  std::map<int64_t, Berth> berths_;  // By number.
  std::atomic<int64_t> last_number_ = 0;
};

}  // namespace landrace
