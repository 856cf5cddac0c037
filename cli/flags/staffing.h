// Where workers come from. It is not stored, as it belongs to a machine and not to a run.
#pragma once

#include <filesystem>
#include <string>

#include "cli/flags/invocation.h"

namespace landrace {

struct Staffing {
  std::string listen;  // Empty for a private socket.
  int local_workers = 1;
  ServiceFlags service;
  std::filesystem::path folder;  // The run's, if it is known yet.
};

absl::StatusOr<Staffing> ReadStaffing(const Invocation& invocation);
absl::StatusOr<Staffing> ReadStaffing(const SearchFlags& flags);

}  // namespace landrace
