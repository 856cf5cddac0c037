// A run's log is its outbox: these take in what it holds.
#pragma once

#include <chrono>
#include <filesystem>

#include "archive/store.h"
#include "knowledge/records.h"

namespace landrace {

// Task `index` of the run, as of `state`. Of the store, it reads only the folder and the log.
absl::Status LearnFromTask(Records& records, const Store& store, const std::string& run_id,
                           int index, const TaskState& state);

// Takes in the runs that ended before they could hand their lessons over, such as killed ones. A
// run that cannot be read now is left for later. With no such run, it neither locks nor writes.
absl::Status LearnFromAbandonedRuns(const std::filesystem::path& folder,
                                    std::chrono::milliseconds patience);

}  // namespace landrace
