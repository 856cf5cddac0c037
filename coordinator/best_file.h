// The file in which a run keeps a task's best kernel for its user.
#pragma once

#include <string>

#include "archive/store.h"

namespace landrace {

// The kernel's source, with the params that it was measured at as its defaults.
absl::StatusOr<std::string> BestFileText(const proto::Kernel& kernel);

// Makes the file hold the best kernel, with the user's headers beside it, or removes it if there is
// no such kernel.
absl::Status KeepBestFile(const Store& store, const TaskState& state);

}  // namespace landrace
