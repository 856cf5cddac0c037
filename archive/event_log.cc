#include "archive/event_log.h"

#include <fmt/format.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <set>
#include <string>
#include "archive/silent_logger.h"

namespace landrace {
namespace {

constexpr const char* kEventPrefix = "event/";

// Of fixed width, so that keys sort by number.
std::string EventKey(uint64_t number) { return fmt::format("{}{:016x}", kEventPrefix, number); }

// 0 unless it stands at an event.
uint64_t EventNumberAt(const rocksdb::Iterator& cursor) {
  uint64_t number = 0;
  if (cursor.Valid() && cursor.key().starts_with(kEventPrefix)) {
    const std::string digits = cursor.key().ToString().substr(std::strlen(kEventPrefix));
    std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  }
  return number;
}

absl::Status FromRocksDb(const rocksdb::Status& status, const std::filesystem::path& folder) {
  if (status.ok()) return absl::OkStatus();
  return absl::UnavailableError(fmt::format("{}: {}", folder.string(), status.ToString()));
}

// A task's sources are much alike, so a block of several packs smaller and sooner than each alone.
void PackSourcesTogether(rocksdb::Options& options) {
  rocksdb::BlockBasedTableOptions table;
  table.block_size = 32 << 10;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  const std::vector<rocksdb::CompressionType> known = rocksdb::GetSupportedCompressions();
  if (std::count(known.begin(), known.end(), rocksdb::kLZ4Compression) > 0) {
    options.compression = rocksdb::kLZ4Compression;
  }
}

absl::Status Unreadable(const std::filesystem::path& folder, uint64_t number) {
  return absl::DataLossError(
      fmt::format("{}: event {} is missing or damaged", folder.string(), number));
}

}  // namespace

EventLog::EventLog() = default;
EventLog::~EventLog() = default;

absl::StatusOr<std::unique_ptr<EventLog>> EventLog::Open(const std::filesystem::path& folder,
                                                         Access access) {
  auto log = std::make_unique<EventLog>();
  log->folder_ = folder;
  log->reads_only_ = access == Access::kRead;
  rocksdb::Options options;
  options.db_host_id.clear();  // Each table would name the host, and folders are shared.
  options.create_if_missing = access == Access::kCreate;
  options.allow_fallocate = false;       // Or the smallest run would hold 70 MB of disk.
  options.write_buffer_size = 32 << 20;  // A restart reads this much again.
  // The disk begins on a large commit before the sync, for which all workers wait.
  options.wal_bytes_per_sync = options.bytes_per_sync = 1 << 20;
  options.info_log = std::make_shared<SilentLogger>();
  options.max_file_opening_threads = 1;
  options.max_open_files = -1;  // A reader must hold files that the writer may delete.
  // A crash may tear the last record. Damage before it is an error, and not a shorter log.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  PackSourcesTogether(options);
  rocksdb::DB* db = nullptr;
  rocksdb::Status status;
  if (access == Access::kRead) {
    status = rocksdb::DB::OpenAsSecondary(options, folder, /*secondary_path=*/"", &db);
  } else {
    status = rocksdb::DB::Open(options, folder, &db);
  }
  log->db_.reset(db);
  const bool locked = status.IsIOError() &&
                      status.ToString().find("While lock file") != std::string::npos &&
                      status.ToString().find("temporarily unavailable") != std::string::npos;
  if (locked) return FolderInUse(folder.parent_path());
  LR_RETURN_IF_ERROR(FromRocksDb(status, folder));
  return log;
}

absl::Status EventLog::Extend(LogTail tail) {
  LR_ASSIGN_OR_RETURN(uint64_t last, Last());
  tail.erase(tail.begin(), tail.upper_bound(last));
  for (const auto& [number, event] : tail) {
    if (number != ++last) return Unreadable(folder_, last);
    if (!reads_only_) LR_RETURN_IF_ERROR(Put(number, event));
  }
  if (reads_only_) tail_ = std::move(tail);
  return absl::OkStatus();
}

absl::Status EventLog::Put(uint64_t number, std::string_view event) {
  return FromRocksDb(db_->Put({}, EventKey(number), event), folder_);
}

absl::Status EventLog::PutKeys(const std::map<std::string, std::string>& values) {
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : values) {
    LR_RETURN_IF_ERROR(
        FromRocksDb(value.empty() ? batch.Delete(key) : batch.Put(key, value), folder_));
  }
  return FromRocksDb(db_->Write({}, &batch), folder_);
}

absl::Status EventLog::Sync() { return FromRocksDb(db_->SyncWAL(), folder_); }

absl::StatusOr<uint64_t> EventLog::Last() const {
  if (!tail_.empty()) return tail_.rbegin()->first;
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator({}));
  cursor->SeekForPrev(EventKey(std::numeric_limits<uint64_t>::max()));
  LR_RETURN_IF_ERROR(FromRocksDb(cursor->status(), folder_));
  return EventNumberAt(*cursor);
}

absl::StatusOr<std::optional<std::string>> EventLog::GetKey(const std::string& key) const {
  std::string bytes;
  const rocksdb::Status status = db_->Get({}, key, &bytes);
  if (status.IsNotFound()) return std::optional<std::string>();
  LR_RETURN_IF_ERROR(FromRocksDb(status, folder_));
  return std::optional(std::move(bytes));
}

absl::StatusOr<proto::Event> EventLog::Get(uint64_t number) const {
  std::optional<std::string> bytes;
  if (const auto found = tail_.find(number); found != tail_.end()) {
    bytes = found->second;
  } else {
    LR_ASSIGN_OR_RETURN(bytes, GetKey(EventKey(number)));
  }
  proto::Event event;
  if (!bytes || !event.ParseFromString(*bytes)) return Unreadable(folder_, number);
  return event;
}

absl::Status EventLog::Walk(const std::string& prefix, const std::string& first,
                            const KeyVisitor& visit) const {
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator(options));
  for (cursor->Seek(first); cursor->Valid() && cursor->key().starts_with(prefix); cursor->Next()) {
    LR_RETURN_IF_ERROR(visit(cursor->key().ToStringView(), cursor->value().ToStringView()));
  }
  return FromRocksDb(cursor->status(), folder_);
}

absl::Status EventLog::Scan(uint64_t first,
                            const std::function<absl::Status(const proto::Event&)>& visit) const {
  uint64_t number = first;
  proto::Event event;
  const auto step = [&](std::string_view key, std::string_view bytes) {
    if (key != EventKey(number) ||
        !event.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return Unreadable(folder_, number);
    }
    ++number;
    return visit(event);
  };
  LR_RETURN_IF_ERROR(Walk(kEventPrefix, EventKey(first), step));
  for (auto next = tail_.lower_bound(first); next != tail_.end(); ++next) {
    LR_RETURN_IF_ERROR(step(EventKey(next->first), next->second));
  }
  return absl::OkStatus();
}

absl::Status EventLog::ScanKeys(const std::string& prefix,
                                const std::function<absl::Status(std::string_view)>& visit) const {
  return Walk(prefix, prefix,
              [&](std::string_view, std::string_view value) { return visit(value); });
}

absl::Status EventLog::CheckForgottenTables(const std::vector<std::string>& names,
                                            bool past_the_end) const {
  LR_ASSIGN_OR_RETURN(const uint64_t last, Last());
  std::vector<rocksdb::LiveFileMetaData> live;
  db_->GetLiveFilesMetaData(&live);
  std::set<std::string> forgotten(names.begin(), names.end());
  for (const auto& table : live) forgotten.erase(table.relative_filename);
  for (const std::string& name : forgotten) {
    rocksdb::SstFileReader table((rocksdb::Options()));
    if (!name.ends_with(".sst") || !table.Open(folder_ / name).ok()) continue;
    const std::unique_ptr<rocksdb::Iterator> cursor(table.NewIterator({}));
    cursor->SeekForPrev(EventKey(past_the_end ? std::numeric_limits<uint64_t>::max() : last));
    const uint64_t number = EventNumberAt(*cursor);
    if (number == 0 || Get(number).ok()) continue;
    return absl::DataLossError(fmt::format(
        "{} is damaged: its MANIFEST does not name {}, which holds events; restore a backup",
        folder_.string(), name));
  }
  return absl::OkStatus();
}

absl::Status EventLog::CopyTo(EventLog& other) const {
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  uint64_t events = 0;
  LR_RETURN_IF_ERROR(Walk("", "", [&](std::string_view key, std::string_view value) {
    // Opening a store reads only the events since its snapshot, so an earlier gap shows here first.
    if (key.starts_with(kEventPrefix) && key != EventKey(++events)) {
      return Unreadable(folder_, events);
    }
    return FromRocksDb(other.db_->Put(unlogged, key, value), other.folder_);
  }));
  LR_RETURN_IF_ERROR(other.Extend(tail_));
  return FromRocksDb(other.db_->Flush({}), other.folder_);
}

absl::Status EventLog::WithLiveFiles(const std::function<absl::Status(const LiveFiles&)>& use) {
  LR_RETURN_IF_ERROR(FromRocksDb(db_->DisableFileDeletions(), folder_));
  LiveFiles files;
  std::vector<std::string> paths;
  absl::Status status = FromRocksDb(db_->GetLiveFiles(paths, &files.manifest_bytes), folder_);
  for (const std::string& path : paths) {
    const std::string name = std::filesystem::path(path).filename();
    if (name.ends_with(".sst")) files.tables.push_back(name);
    if (name.starts_with("MANIFEST-")) files.manifest = name;
  }
  if (status.ok()) status = use(files);
  status.Update(FromRocksDb(db_->EnableFileDeletions(/*force=*/false), folder_));
  return status;
}

}  // namespace landrace
