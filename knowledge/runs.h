// A run's log is its outbox: these take in what it holds.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>

#include "archive/store.h"
#include "knowledge/lessons.h"
#include "knowledge/records.h"
#include "prompts/pool.h"

namespace landrace {

// Once it is true, learning ends with Cancelled, and keeps what it has written. It may be null.
using GivesUp = std::function<bool()>;

// Task `index` of the run, as of `state`. Of the store, it reads only the folder and the log.
absl::Status LearnFromTask(Records& records, const Store& store, const std::string& run_id,
                           int index, const TaskState& state, const GivesUp& gives_up);

// What LearnFromTask would take in, whether it has or not.
absl::StatusOr<Lessons> LessonsOfTask(const Store& store, const std::string& run_id, int index,
                                      const TaskState& state);

// Follows the journals of a run's prompts and reflections.
class JournalLessons {
 public:
  // The prompts as they stand, and the edits, if any entry is new since the last call.
  absl::StatusOr<Lessons> TakeNew(const Store& store);

 private:
  PromptPool pool_;
  size_t prompt_entries_ = 0;
  size_t reflections_ = 0;
};

// Takes in the runs that ended before they could hand their lessons over, such as killed ones. A
// run that cannot be read now is left for later. With no such run, it neither locks nor writes.
absl::Status LearnFromAbandonedRuns(const std::filesystem::path& folder,
                                    std::chrono::milliseconds patience,
                                    const GivesUp& gives_up = nullptr);

}  // namespace landrace
