// Keeps a shared store whole while RocksDB runs on a local disk. Each commit is synced to the
// shared store's tail, and checkpoints in the background keep that short. So the local copy is only
// a cache.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <string>
#include <string_view>

#include "archive/event_log.h"
#include "archive/store.h"
#include "archive/tail.h"

namespace landrace {

class Mirror {
 public:
  // Uses the local copy if nobody has written to `store` since it was made, and otherwise makes
  // one.
  static absl::StatusOr<std::unique_ptr<Mirror>> Open(const std::filesystem::path& store,
                                                      const StateDir& state_dir);
  // For a writer that works in the shared store itself: takes in the tail, and outdates all copies.
  static absl::Status TakeOver(const std::filesystem::path& store, EventLog& log);

  Mirror() = default;
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  // Leaves a last checkpoint, if it can.
  ~Mirror();

  const std::shared_ptr<EventLog>& log() const { return log_; }
  // Each event that was put into the log.
  void Append(std::string_view event);
  // Fails if another writer has taken the store, which a lock does not stop on every file system.
  absl::Status Commit();

 private:
  absl::Status Lock();
  absl::Status OpenCopy(uint64_t committed, const LogTail& tail);
  absl::Status CopyFromShared() const;
  absl::Status CheckStillWriter() const;
  absl::Status BeginCheckpoint();
  absl::Status Ship(const EventLog::LiveFiles& files) const;

  std::filesystem::path shared_, local_;
  std::chrono::duration<double> interval_{};
  int lock_ = -1;
  uint64_t epoch_ = 0;
  std::string writer_;  // Names this process in both places.
  std::shared_ptr<EventLog> log_;
  uint64_t events_ = 0;
  std::unique_ptr<TailSegment> segment_;
  std::chrono::steady_clock::time_point last_checkpoint_;
  std::future<absl::Status> checkpoint_;
  bool sound_ = false;  // Nothing has failed.
};

}  // namespace landrace
