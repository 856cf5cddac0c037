// Reads the values of flags. Each mistake gives InvalidArgument, with the flag's name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "proto/store.pb.h"
#include "task/task_file.h"

namespace landrace {

absl::StatusOr<int64_t> ReadInteger(const std::string& flag, const std::string& text, int64_t least,
                                    int64_t most);
// Without the flag, a random one.
absl::StatusOr<uint64_t> ReadSeed(const Flag& flag);
absl::StatusOr<proto::Target> ReadTarget(const Flag& flag);
absl::StatusOr<DimOverrides> ReadDimOverrides(const std::vector<std::string>& assignments);

absl::StatusOr<proto::Settings> SettingsForRun(const SearchFlags& flags);
// What the flags leave out stays as it was.
absl::StatusOr<proto::Settings> SettingsForResume(const SearchFlags& flags,
                                                  proto::Settings settings);

// Where workers come from. It is not stored, as it belongs to a machine and not to a run.
struct Staffing {
  std::string listen;  // Empty for a private socket.
  int local_workers = 1;
};

absl::StatusOr<Staffing> ReadStaffing(const SearchFlags& flags);

}  // namespace landrace
