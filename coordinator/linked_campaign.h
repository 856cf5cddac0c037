// A campaign together with the links to its knowledge base and its models, which it owns.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "coordinator/campaign.h"

namespace landrace {

class LinkedCampaign {
 public:
  using Teller = std::function<void(const std::string&)>;

  // It fills in the options' links. An errand gets no models. The store outlives it.
  static absl::StatusOr<std::unique_ptr<LinkedCampaign>> Open(Store& store, CampaignOptions options,
                                                              const Teller& tell);
  LinkedCampaign();
  ~LinkedCampaign();

  Campaign& campaign() { return *campaign_; }
  // For a campaign that is over: whether Finish will be quick.
  bool LessonsAreWritten();
  // Cancels the calls to models, and waits this long for the knowledge base.
  void Finish(std::chrono::milliseconds patience);

 private:
  std::unique_ptr<KnowledgeLink> knowledge_;
  std::unique_ptr<LlmLink> llm_;
  std::unique_ptr<Campaign> campaign_;
};

}  // namespace landrace
