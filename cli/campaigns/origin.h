// `run --from`: what a new run takes from an old one, which is only read.
#pragma once

#include <string>
#include <vector>

#include "cli/campaigns/loader.h"

namespace landrace {

// What two tasks must share for a kernel's time on one to hold for the other.
std::string MeasuredPartOf(proto::Task task);

struct RunPlan {
  LoadedCampaign campaign;
  std::vector<proto::Event> heritage;  // To follow the tasks in the new log.
};

// Without task files, the tasks are those of the old run.
absl::StatusOr<RunPlan> PlanRunFrom(const std::string& folder, const Invocation& invocation);

}  // namespace landrace
