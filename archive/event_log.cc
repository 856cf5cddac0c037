#include "archive/event_log.h"

#include <fmt/format.h>
#include <rocksdb/db.h>

#include <string>

namespace landrace {
namespace {

constexpr const char* kSnapshotKey = "snapshot";
constexpr const char* kEventPrefix = "event/";

// Of fixed width, so that keys sort by number.
std::string EventKey(uint64_t number) { return fmt::format("{}{:016x}", kEventPrefix, number); }

absl::Status FromRocksDb(const rocksdb::Status& status, const std::filesystem::path& folder) {
  if (status.ok()) return absl::OkStatus();
  return absl::UnavailableError(fmt::format("{}: {}", folder.string(), status.ToString()));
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
  rocksdb::Options options;
  options.create_if_missing = access == Access::kCreate;
  options.allow_fallocate = false;  // Or the smallest run would hold 70 MB of disk.
  options.keep_log_file_num = 2;
  options.max_file_opening_threads = 1;
  options.max_open_files = -1;  // A reader must hold files that the writer may delete.
  // A crash may tear the last record. Damage before it is an error, and not a shorter log.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  rocksdb::DB* db = nullptr;
  rocksdb::Status status;
  if (access == Access::kRead) {
    LR_ASSIGN_OR_RETURN(log->reader_folder_, PrivateFolder::Create());
    status = rocksdb::DB::OpenAsSecondary(options, folder, log->reader_folder_->path(), &db);
  } else {
    status = rocksdb::DB::Open(options, folder, &db);
  }
  log->db_.reset(db);
  LR_RETURN_IF_ERROR(FromRocksDb(status, folder));
  return log;
}

absl::Status EventLog::Put(uint64_t number, const proto::Event& event) {
  return FromRocksDb(db_->Put({}, EventKey(number), event.SerializeAsString()), folder_);
}

absl::Status EventLog::PutSnapshot(const proto::Snapshot& snapshot) {
  return FromRocksDb(db_->Put({}, kSnapshotKey, snapshot.SerializeAsString()), folder_);
}

absl::Status EventLog::Sync() { return FromRocksDb(db_->SyncWAL(), folder_); }

absl::StatusOr<proto::Event> EventLog::Get(uint64_t number) const {
  std::string bytes;
  const rocksdb::Status status = db_->Get({}, EventKey(number), &bytes);
  if (status.IsNotFound()) return Unreadable(folder_, number);
  LR_RETURN_IF_ERROR(FromRocksDb(status, folder_));
  proto::Event event;
  if (!event.ParseFromString(bytes)) return Unreadable(folder_, number);
  return event;
}

std::optional<proto::Snapshot> EventLog::GetSnapshot() const {
  std::string bytes;
  proto::Snapshot snapshot;
  if (db_->Get({}, kSnapshotKey, &bytes).ok() && snapshot.ParseFromString(bytes)) return snapshot;
  return std::nullopt;
}

absl::Status EventLog::Scan(uint64_t first,
                            const std::function<absl::Status(const proto::Event&)>& visit) const {
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator({}));
  uint64_t number = first;
  proto::Event event;
  for (cursor->Seek(EventKey(first)); cursor->Valid() && cursor->key().starts_with(kEventPrefix);
       cursor->Next(), ++number) {
    const rocksdb::Slice bytes = cursor->value();
    if (cursor->key() != EventKey(number) ||
        !event.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return Unreadable(folder_, number);
    }
    LR_RETURN_IF_ERROR(visit(event));
  }
  return FromRocksDb(cursor->status(), folder_);
}

}  // namespace landrace
