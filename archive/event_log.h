// Numbered events, and the keys of their snapshot, in RocksDB.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "archive/files.h"
#include "archive/tail.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace rocksdb {
class DB;
}

namespace landrace {

// Safe from several threads, once it has been extended.
class EventLog {
 public:
  // kRead sees the log as it is when opened, beside any writer, and changes nothing in the folder.
  enum class Access { kCreate, kWrite, kRead };

  // The files that hold all that was put so far, of which the manifest may grow.
  struct LiveFiles {
    std::vector<std::string> tables;
    std::string manifest;
    uint64_t manifest_bytes = 0;
  };

  static absl::StatusOr<std::unique_ptr<EventLog>> Open(const std::filesystem::path& folder,
                                                        Access access);
  EventLog();
  ~EventLog();

  // Adds the events of `tail` that the log lacks; a reader keeps them in memory.
  absl::Status Extend(LogTail tail);

  // What is put survives the end of the process, and after Sync that of the machine too.
  absl::Status Put(uint64_t number, std::string_view event);
  // All or none. An empty value deletes its key.
  absl::Status PutKeys(const std::map<std::string, std::string>& values);
  absl::Status Sync();

  // The number of the last event, or 0.
  absl::StatusOr<uint64_t> Last() const;
  absl::StatusOr<proto::Event> Get(uint64_t number) const;
  // Visits the events from `first` on. A gap in their numbers gives DataLoss.
  absl::Status Scan(uint64_t first,
                    const std::function<absl::Status(const proto::Event&)>& visit) const;
  // Nothing if there is no such key.
  absl::StatusOr<std::optional<std::string>> GetKey(const std::string& key) const;
  // Visits the values of the keys with this prefix, in their order.
  absl::Status ScanKeys(const std::string& prefix,
                        const std::function<absl::Status(std::string_view)>& visit) const;

  // Gives DataLoss if one of these files holds events that the log lacks, as after a cut MANIFEST.
  absl::Status CheckForgottenTables(const std::vector<std::string>& names, bool past_the_end) const;
  absl::Status CopyTo(EventLog& other) const;
  // No file is deleted while `use` runs.
  absl::Status WithLiveFiles(const std::function<absl::Status(const LiveFiles&)>& use);

 private:
  using KeyVisitor = std::function<absl::Status(std::string_view key, std::string_view value)>;
  absl::Status Walk(const std::string& prefix, const std::string& first,
                    const KeyVisitor& visit) const;

  std::filesystem::path folder_;
  bool reads_only_ = false;
  std::unique_ptr<rocksdb::DB> db_;
  LogTail tail_;
};

}  // namespace landrace
