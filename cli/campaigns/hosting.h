// Where a run's coordinator, workers and live store are: here, or with Slurm.
#pragma once

#include <functional>

#include "cli/flags/staffing.h"
#include "cli/venue/venue.h"

namespace landrace {

struct Hosting {
  Staffing staffing;
  StateDir state_dir;  // Empty with --detach, as it is the job's.
  bool slurm = false;
};

absl::StatusOr<Hosting> ReadHosting(const Invocation& invocation);
absl::Status ApplySlurmFlags(const CampaignFlags& flags, proto::Settings& settings);

// Refuses a run whose coordinator is a Slurm job. That job itself waits for its last life's lock.
absl::StatusOr<std::unique_ptr<Store>> OpenToResume(const Invocation& invocation,
                                                    const Hosting& hosting);

// These two call `refused` if Slurm took no job.

// Runs the campaign here and reports, with Slurm's workers if they were asked for.
Exit HostRun(
    Venue& venue, const Invocation& invocation, Store& store,
    const std::function<void()>& refused = [] {});
// Submits the coordinator and the workers, and says so.
Exit DetachRun(
    const Invocation& invocation, const Store& store, const std::function<void()>& refused = [] {});

}  // namespace landrace
