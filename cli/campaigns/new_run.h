// What `run` and `tune` share: making a run's folder, once all is ready to fill it.
#pragma once

#include <memory>
#include <vector>

#include "cli/flags/staffing.h"
#include "cli/venue/venue.h"

namespace landrace {

struct NewRun {
  std::unique_ptr<Store> store;
  std::unique_ptr<Venue> venue;
};

// Refuses a folder that holds a run, or that lies in the one that a new run starts from.
absl::Status CheckOutFolder(const Flag& out, const Flag& from = std::nullopt);
absl::StatusOr<std::unique_ptr<Venue>> OpenNewVenue(const proto::Settings& settings,
                                                    const Staffing& staffing,
                                                    const std::vector<proto::Task>& tasks);
// Without `out`, the folder is a new one under runs/.
absl::StatusOr<std::unique_ptr<Store>> MakeRunFolder(const Flag& out,
                                                     const proto::Settings& settings,
                                                     const std::vector<proto::Task>& tasks,
                                                     const StateDir& state_dir = {},
                                                     const std::vector<proto::Event>& more = {});
// Undoes that, for a run that Slurm has refused.
void DiscardNewRun(std::unique_ptr<Store> store);

// The first three in turn. An error leaves no run behind.
absl::StatusOr<NewRun> OpenNewRun(const Flag& out, const proto::Settings& settings,
                                  const Staffing& staffing, const std::vector<proto::Task>& tasks);

}  // namespace landrace
