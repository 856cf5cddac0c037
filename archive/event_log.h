// Numbered events and one snapshot, in RocksDB.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include "archive/files.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace rocksdb {
class DB;
}

namespace landrace {

class EventLog {
 public:
  // kRead sees the log as it is when opened, beside any writer, and changes nothing in the folder.
  enum class Access { kCreate, kWrite, kRead };

  static absl::StatusOr<std::unique_ptr<EventLog>> Open(const std::filesystem::path& folder,
                                                        Access access);
  EventLog();
  ~EventLog();

  // What is put survives the end of the process, and after Sync that of the machine too.
  absl::Status Put(uint64_t number, const proto::Event& event);
  absl::Status PutSnapshot(const proto::Snapshot& snapshot);
  absl::Status Sync();

  absl::StatusOr<proto::Event> Get(uint64_t number) const;
  // Nothing if there is none that can be read.
  std::optional<proto::Snapshot> GetSnapshot() const;
  // Visits the events from `first` on. A gap in their numbers gives DataLoss.
  absl::Status Scan(uint64_t first,
                    const std::function<absl::Status(const proto::Event&)>& visit) const;

 private:
  std::filesystem::path folder_;
  std::unique_ptr<PrivateFolder> reader_folder_;
  std::unique_ptr<rocksdb::DB> db_;
};

}  // namespace landrace
