// A run's folder: its log, and the state that the log folds into. docs/store.md gives the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "archive/files.h"
#include "archive/run_state.h"
#include "task/status.h"

namespace landrace {

class EventLog;
class Mirror;
class Snapshots;
class Watermark;

// A local disk for the live store, while the run's folder gets its checkpoints and the log's tail.
struct StateDir {
  std::filesystem::path folder;  // Empty to work in the run's folder.
  double checkpoint_seconds = 60;
};

// For one thread, but for ProposalOf, Scan and the three ...At, which only read the log and are
// safe beside it. A folder has one writer at a time, and any number of readers.
class Store {
 public:
  Store();
  ~Store();

  // Gives InvalidArgument unless a new run could go there. Changes nothing.
  static absl::Status CheckVacant(const std::filesystem::path& folder);
  // After a crash, the folder holds either the whole of the new run or no run. `more` events
  // follow the tasks.
  static absl::StatusOr<std::unique_ptr<Store>> Create(const std::filesystem::path& folder,
                                                       const proto::Settings& settings,
                                                       const std::vector<proto::Task>& tasks,
                                                       const StateDir& state_dir = {},
                                                       const std::vector<proto::Event>& more = {});
  // The same from a whole log, of which `next` gives one event at a time, and then nothing.
  using EventSource = std::function<absl::StatusOr<std::optional<proto::Event>>()>;
  static absl::StatusOr<std::unique_ptr<Store>> CreateFrom(const std::filesystem::path& folder,
                                                           const EventSource& next);
  // A folder without a run, or with one in a newer format, gives InvalidArgument and is untouched.
  static absl::StatusOr<std::unique_ptr<Store>> OpenToWrite(const std::filesystem::path& folder,
                                                            const StateDir& state_dir = {});
  static absl::StatusOr<std::unique_ptr<Store>> OpenToRead(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const { return folder_; }
  const RunState& state() const { return state_; }

  // Logs an event and folds it in. After a failure to write, every later write fails too.
  absl::Status Append(const proto::Event& event);
  // Logs an entry of a journal, and gives the number of its event.
  absl::StatusOr<uint64_t> AppendEntry(const std::string& journal, std::string content);
  // Makes all that was appended durable, with one sync.
  absl::Status Commit();

  absl::StatusOr<proto::Event> EventAt(uint64_t number) const;
  absl::StatusOr<proto::Proposal> ProposalOf(const proto::Candidate& candidate) const;
  // Of a result, a re-measurement or counters.
  absl::StatusOr<proto::Result> ResultAt(uint64_t event) const;
  absl::StatusOr<std::string> EntryAt(uint64_t event) const;
  // Visits the events from number `first` on.
  absl::Status Scan(uint64_t first,
                    const std::function<absl::Status(const proto::Event&)>& visit) const;
  // Copies the store, as this object sees it, into a vacant folder: the whole of it or nothing.
  absl::Status BackUp(const std::filesystem::path& folder) const;
  // The state from the events alone, without the snapshot.
  absl::StatusOr<RunState> Replay() const;

  // Where a bound task's best kernel is kept for its user.
  std::filesystem::path BestFile(const TaskState& task) const;

 private:
  static absl::StatusOr<std::unique_ptr<Store>> OpenLocked(const std::filesystem::path& folder,
                                                           std::unique_ptr<FolderLock> lock,
                                                           const StateDir& state_dir);
  absl::Status Fold();

  std::filesystem::path folder_;
  std::unique_ptr<FolderLock> lock_;  // Null for a reader, as is the watermark.
  std::unique_ptr<Watermark> watermark_;
  std::shared_ptr<EventLog> log_;
  std::unique_ptr<Mirror> mirror_;  // Null without a state folder.
  std::unique_ptr<Snapshots> snapshots_;
  RunState state_;
  uint64_t committed_ = 0;
  bool format_is_current_ = false;
  absl::Status write_status_;
};

// A task's name as one harmless part of a path.
std::string SafeFolderName(const std::string& name);

}  // namespace landrace
