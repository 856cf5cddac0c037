// The flags that say where a run starts from, where it is kept, and where its jobs run.
#pragma once

#include <string>
#include <vector>

#include "cli/flags/grammar.h"

namespace landrace {

struct CampaignFlags {
  Flag from, state_dir, checkpoint_every, slurm_workers;
  std::vector<std::string> slurm_flags;
  bool slurm = false;
  bool detach = false;
  Flag job;  // Given to the job that --detach submits.
  std::vector<std::string> folders;
};

}  // namespace landrace
