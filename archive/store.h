// A run's folder: its log, and the state that the log folds into. docs/store.md gives the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "archive/event_log.h"
#include "archive/files.h"
#include "archive/run_state.h"
#include "task/status.h"

namespace landrace {

// For one thread, but for ProposalOf, ResultAt and EntryAt, which only read the log and are safe
// beside it. A folder has one writer at a time, and any number of readers.
class Store {
 public:
  // Gives InvalidArgument unless a new run could go there. Changes nothing.
  static absl::Status CheckVacant(const std::filesystem::path& folder);
  // After a crash, the folder holds either the whole of the new run or no run.
  static absl::StatusOr<std::unique_ptr<Store>> Create(const std::filesystem::path& folder,
                                                       const proto::Settings& settings,
                                                       const std::vector<proto::Task>& tasks);
  // A folder without a run, or with one in a newer format, gives InvalidArgument and is untouched.
  static absl::StatusOr<std::unique_ptr<Store>> OpenToWrite(const std::filesystem::path& folder);
  static absl::StatusOr<std::unique_ptr<Store>> OpenToRead(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const { return folder_; }
  const RunState& state() const { return state_; }

  // Logs an event and folds it in. After a failure to write, every later write fails too.
  absl::Status Append(const proto::Event& event);
  // Logs an entry of a journal, and gives the number of its event.
  absl::StatusOr<uint64_t> AppendEntry(const std::string& journal, std::string content);
  // Makes all that was appended durable, with one sync.
  absl::Status Commit();

  absl::StatusOr<proto::Proposal> ProposalOf(const proto::Candidate& candidate) const;
  // Of a result, a re-measurement or counters.
  absl::StatusOr<proto::Result> ResultAt(uint64_t event) const;
  absl::StatusOr<std::string> EntryAt(uint64_t event) const;
  // The state from the events alone, without the snapshot.
  absl::StatusOr<RunState> Replay() const;

  // Where a bound task's best kernel is kept for its user.
  std::filesystem::path BestFile(const TaskState& task) const;

 private:
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& folder,
                                                     std::unique_ptr<FolderLock> lock);

  std::filesystem::path folder_;
  std::unique_ptr<FolderLock> lock_;  // Null for a reader.
  std::unique_ptr<EventLog> log_;
  RunState state_;
  uint64_t committed_ = 0;
  uint64_t snapshot_events_ = 0;
  absl::Status write_status_;
};

// A task's name as one harmless part of a path.
std::string SafeFolderName(const std::string& name);

}  // namespace landrace
