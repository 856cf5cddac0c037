// The starter pack: knowledge from a campaign on an H100, built into the program.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "knowledge/lessons.h"

namespace landrace {

struct StarterPack {
  std::string provenance;  // A line each for its campaign, device and program.
  Lessons lessons;
};

absl::StatusOr<StarterPack> ReadStarterPack();

// Does nothing if the base has any search or attempt, or LANDRACE_STARTER turns it off. `patience`
// is for the writer's lock.
absl::Status ImportStarterIfNew(const std::filesystem::path& folder,
                                std::chrono::milliseconds patience);

}  // namespace landrace
