// What `tune` prints. Each text ends with a line end.
#pragma once

#include <string>

#include "archive/store.h"
#include "cli/flags/invocation.h"
#include "cli/tune/replay.h"

namespace landrace::tuning {

std::string ReplayReport(const RecordedSpace& recorded, const Replay& replay,
                         const ReportFlags& flags);

// The run's usual report, and every param of its best kernel. JSON has the task at its top as well.
absl::Status PrintTuningReport(const Store& store, const ReportFlags& flags);

}  // namespace landrace::tuning
