// Saves the fold a little at a time, so that neither saving nor restoring grows with the log's age.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "archive/event_log.h"
#include "archive/run_state.h"

namespace landrace {

class Snapshots {
 public:
  // The state after the log's last event. A snapshot that cannot be used is passed over.
  absl::StatusOr<RunState> Restore(const EventLog& log);
  // The same, from the events alone.
  absl::StatusOr<RunState> Replay(const EventLog& log);

  // Each event that the state has taken in since.
  void Note(uint64_t number, const proto::Event& event);
  absl::Status WriteIfDue(RunState& state, EventLog& log);

 private:
  absl::StatusOr<RunState> Load(const EventLog& log);
  absl::StatusOr<uint64_t> LoadTask(const EventLog& log, uint64_t definition, RunState& state);
  absl::Status FoldOn(const EventLog& log, RunState& state);
  std::vector<int> TasksToSave(const RunState& state) const;

  std::vector<uint64_t> definitions_;  // For each task, the event that added it,
  std::vector<uint64_t> unsaved_;      // and the first that its record lacks, or 0.
  uint64_t root_events_ = 0;
  std::string root_archive_;  // The archive's settings, which all records on disk follow.
  bool reconfigured_ = true;  // Since the last root; or there is none.
};

}  // namespace landrace
