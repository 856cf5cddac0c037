// What `status`, `submit` and `cancel` print.
#pragma once

#include <string>
#include <vector>

#include "cli/campaigns/slurm_jobs.h"
#include "proto/campaigns.pb.h"

namespace landrace {

// The text has a line for each task only with `tasks`.
void PrintStatus(const proto::CoordinatorStatus& status, const std::vector<SlurmJob>& jobs,
                 bool tasks, bool json);
// The text is its name and, unless it is running, its state.
void PrintCampaign(const proto::CampaignStatus& campaign, bool json);

// "running, 2 of 5 tasks done, 310 evaluations, 4 workers"
std::string CampaignText(const proto::CampaignStatus& campaign);

}  // namespace landrace
