// Turns the files and flags of `run` or `submit` into a run's settings and tasks.
#pragma once

#include <vector>

#include "cli/campaigns/campaign_file.h"
#include "cli/flags/invocation.h"
#include "proto/store.pb.h"

namespace landrace {

struct LoadedCampaign {
  proto::Settings settings;        // Its `skipped` has the files that gave no task.
  std::vector<proto::Task> tasks;  // At least one.
};

// Reads `task_files` (task files, PyTorch files, folders, and at most one campaign file), `set`,
// `search` and `torch`. A flag wins over the campaign file. A file that fails is an error if it was
// named, and is told of and skipped if a folder or a pattern found it.
absl::StatusOr<LoadedCampaign> LoadCampaign(const Invocation& invocation);
// The same, with this in place of `task_files` and `search`.
absl::StatusOr<LoadedCampaign> LoadCampaign(const CampaignFile& campaign,
                                            const Invocation& invocation);

}  // namespace landrace
