// The knowledge base's records, in RocksDB. docs/knowledge.md lists the keys.
#pragma once

#include <chrono>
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
#include "proto/knowledge.pb.h"
#include "task/status.h"

namespace rocksdb {
class DB;
}

namespace landrace {

enum class Shelf : char {
  kAttempts = 'a',   // By id.
  kEdits = 'e',      // By id.
  kInsights = 'i',   // By situation and id.
  kMembers = 'm',    // By insight and attempt, with no value.
  kPrompts = 'p',    // By id.
  kSearches = 's',   // By workload and id.
  kTexts = 't',      // By the text's hash: its vector, as floats.
  kWorkloads = 'w',  // By id: the facts of workloads and of situations.
  kStats = 'z',
};

// With fewer ids than the shelf has, a prefix.
std::string RecordKey(Shelf shelf, std::initializer_list<uint64_t> ids = {});
uint64_t LastIdOf(std::string_view key);

// A key without a value is deleted.
using RecordChanges = std::map<std::string, std::optional<std::string>>;

// Reading is safe from any thread.
class Records {
 public:
  // Sees the records as they are when opened, beside any writer, and changes nothing. Both give
  // DataLoss if RocksDB has lost track of records that are still on disk.
  static absl::StatusOr<std::unique_ptr<Records>> OpenToRead(const std::filesystem::path& folder);
  // Holds the folder's lock until it is destroyed. DeadlineExceeded if that is not to be had.
  static absl::StatusOr<std::unique_ptr<Records>> OpenToWrite(const std::filesystem::path& folder,
                                                              std::chrono::milliseconds patience);
  // Differs after any write to the folder.
  static std::string Stamp(const std::filesystem::path& folder);
  Records();
  ~Records();

  const std::filesystem::path& folder() const { return folder_; }

  // False, with the message cleared, if there is no such key.
  absl::StatusOr<bool> Get(const std::string& key, google::protobuf::Message& message) const;
  absl::StatusOr<proto::KnowledgeStats> Stats() const;
  // The same, after reading every file against its checksums.
  absl::StatusOr<proto::KnowledgeStats> CheckedStats() const;

  using Visitor = std::function<absl::Status(std::string_view key, std::string_view value)>;
  absl::Status Scan(const std::string& prefix, const Visitor& visit) const;
  // Visits whatever can still be read in a damaged folder, in any order and maybe more than once.
  static void Salvage(const std::filesystem::path& folder, const Visitor& visit);
  // `visit` may take the message.
  template <typename Message>
  absl::Status ScanAs(const std::string& prefix,
                      const std::function<absl::Status(Message&)>& visit) const {
    Message message;
    return Scan(prefix, [&](std::string_view key, std::string_view value) {
      return message.ParseFromArray(value.data(), static_cast<int>(value.size())) ? visit(message)
                                                                                  : Damaged(key);
    });
  }

  // All or nothing, and durable when it returns.
  absl::Status Write(const RecordChanges& changes);

 private:
  absl::Status Damaged(std::string_view key) const;
  absl::Status CheckNoneHidden(const std::vector<std::filesystem::path>& tables) const;

  std::filesystem::path folder_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<PrivateFolder> reader_folder_;
  std::unique_ptr<rocksdb::DB> db_;  // Null for a reader of a folder with no records yet.
};

}  // namespace landrace
