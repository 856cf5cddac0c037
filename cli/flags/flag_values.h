// Reads the values of flags. Each mistake gives InvalidArgument, with the flag's name.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/flags/invocation.h"
#include "proto/store.pb.h"
#include "task/files/task_file.h"

namespace landrace {

// "--FLAG takes WANTED, not 'TEXT'"
absl::Status BadValue(const std::string& flag, const std::string& text, const std::string& wanted);

absl::StatusOr<int64_t> ReadInteger(const std::string& flag, const std::string& text, int64_t least,
                                    int64_t most);
// Without the flag, a random one.
absl::StatusOr<uint64_t> ReadSeed(const Flag& flag);
absl::StatusOr<proto::Target> ReadTarget(const Flag& flag);
// Refuses a kernel for another target than the one wanted, if any. `why` is as in "--target is".
absl::Status CheckKernelTarget(const proto::Kernel& kernel, proto::Target wanted,
                               std::string_view why);
absl::StatusOr<DimOverrides> ReadDimOverrides(const std::vector<std::string>& assignments);

// In seconds, from "30s", "1h30m" or a plain number.
absl::StatusOr<double> ReadDuration(const std::string& flag, const std::string& text);

}  // namespace landrace
