// What `run` and `tune` share: making a run's folder, once all is ready to fill it.
#pragma once

#include <memory>
#include <vector>

#include "cli/venue.h"

namespace landrace {

struct NewRun {
  std::unique_ptr<Store> store;
  std::unique_ptr<Venue> venue;
};

// Without `out`, the folder is a new one under runs/. An error leaves no run behind.
absl::StatusOr<NewRun> OpenNewRun(const Flag& out, const proto::Settings& settings,
                                  const Staffing& staffing, const std::vector<proto::Task>& tasks);

}  // namespace landrace
