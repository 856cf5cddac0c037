#include "coordinator/linked_campaign.h"

#include <utility>

#include "coordinator/knowledge_link.h"
#include "emitters/calls/llm_link.h"

namespace landrace {

LinkedCampaign::LinkedCampaign() = default;
LinkedCampaign::~LinkedCampaign() = default;

absl::StatusOr<std::unique_ptr<LinkedCampaign>> LinkedCampaign::Open(Store& store,
                                                                     CampaignOptions options,
                                                                     const Teller& tell) {
  auto linked = std::make_unique<LinkedCampaign>();
  if (options.errand == nullptr) {
    LR_ASSIGN_OR_RETURN(linked->llm_, LlmLink::Open(store, tell));
  }
  linked->knowledge_ =
      KnowledgeLink::Open(store, [tell](const std::string& text) { tell("warning: " + text); });
  options.knowledge = linked->knowledge_.get();
  options.llm = linked->llm_.get();
  linked->campaign_ = std::make_unique<Campaign>(store, std::move(options));
  return linked;
}

bool LinkedCampaign::LessonsAreWritten() { return knowledge_ == nullptr || knowledge_->Idle(); }

void LinkedCampaign::Finish(std::chrono::milliseconds patience) {
  llm_.reset();
  if (knowledge_ != nullptr) knowledge_->Finish(patience);
}

}  // namespace landrace
