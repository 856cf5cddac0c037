#include "knowledge/records.h"

#include <fmt/format.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>

#include <charconv>
#include <thread>

#include "knowledge/folder.h"

namespace landrace {
namespace {

absl::Status RecordsStatus(const rocksdb::Status& status, const std::filesystem::path& folder) {
  if (status.ok()) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("the knowledge base {}: {}", folder.string(), status.ToString()));
}

rocksdb::Options RecordsOptions() {
  rocksdb::Options options;
  options.allow_fallocate = false;
  options.keep_log_file_num = 2;
  options.max_file_opening_threads = 1;
  options.max_open_files = -1;  // A reader must hold files that a writer may delete.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  // Each writer leaves one small file, and this style merges those without rewriting the large.
  options.compaction_style = rocksdb::kCompactionStyleUniversal;
  options.level0_file_num_compaction_trigger = 8;
  rocksdb::BlockBasedTableOptions table;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

// Built aside and renamed, so that a `db` which does not open is damaged, and never merely new.
absl::Status CreateRecords(const std::filesystem::path& folder) {
  const std::filesystem::path draft = folder / ".db-draft";
  std::error_code error;
  std::filesystem::remove_all(draft, error);
  rocksdb::Options options = RecordsOptions();
  options.create_if_missing = true;
  rocksdb::DB* db = nullptr;
  LR_RETURN_IF_ERROR(RecordsStatus(rocksdb::DB::Open(options, draft, &db), folder));
  delete db;
  std::filesystem::rename(draft, folder / "db", error);
  if (error) return RecordsStatus(rocksdb::Status::IOError(error.message()), folder);
  SyncFolder(folder);
  return absl::OkStatus();
}

// Closing would abandon a compaction, and writers are too brief for any other to finish it.
void AwaitCompactions(rocksdb::DB& db) {
  for (int idle = 0; idle < 3; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
    uint64_t running = 0;
    uint64_t pending = 0;
    db.GetIntProperty(rocksdb::DB::Properties::kNumRunningCompactions, &running);
    db.GetIntProperty(rocksdb::DB::Properties::kCompactionPending, &pending);
    if (running + pending == 0) return;
    idle = running > 0 ? 0 : idle + 1;
  }
}

}  // namespace

std::string RecordKey(Shelf shelf, std::initializer_list<uint64_t> ids) {
  std::string key(1, static_cast<char>(shelf));
  for (const uint64_t id : ids) key += fmt::format("/{:016x}", id);
  return key;
}

uint64_t LastIdOf(std::string_view key) {
  uint64_t id = 0;
  std::from_chars(key.data() + (key.rfind('/') + 1), key.data() + key.size(), id, 16);
  return id;
}

Records::Records() = default;

Records::~Records() {
  if (lock_ == nullptr || db_ == nullptr) return;
  // Readers would otherwise replay the log at every opening.
  if (db_->Flush({}).ok()) AwaitCompactions(*db_);
}

std::string Records::Stamp(const std::filesystem::path& folder) {
  std::string stamp;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder / "db", error), end; entry != end;
       entry.increment(error)) {
    stamp += fmt::format("{} {} ", entry->path().filename().string(), entry->file_size(error));
  }
  return stamp;
}

absl::StatusOr<std::unique_ptr<Records>> Records::OpenToRead(const std::filesystem::path& folder) {
  constexpr int kTries = 20;
  LR_RETURN_IF_ERROR(CheckKnowledgeFolder(folder));
  auto records = std::make_unique<Records>();
  records->folder_ = folder;
  std::error_code ignored;
  if (!std::filesystem::exists(folder / "db", ignored)) return records;
  LR_ASSIGN_OR_RETURN(records->reader_folder_, PrivateFolder::Create());
  const auto manifest = [&] {
    const std::string name = FileContents(folder / "db/CURRENT").value_or("");
    return std::pair(
        name, std::filesystem::file_size(folder / "db" / name.substr(0, name.find('\n')), ignored));
  };
  // A writer that moves records from its log to a table meanwhile could hide them from a reader.
  for (int attempt = 1;; ++attempt) {
    const auto before = manifest();
    rocksdb::DB* db = nullptr;
    const rocksdb::Status status = rocksdb::DB::OpenAsSecondary(
        RecordsOptions(), folder / "db", records->reader_folder_->path(), &db);
    records->db_.reset(db);
    if (status.ok() && (manifest() == before || attempt == kTries)) return records;
    if (attempt == kTries) return RecordsStatus(status, folder);
    records->db_.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

absl::StatusOr<std::unique_ptr<Records>> Records::OpenToWrite(const std::filesystem::path& folder,
                                                              std::chrono::milliseconds patience) {
  LR_RETURN_IF_ERROR(MakeKnowledgeFolder(folder));
  auto records = std::make_unique<Records>();
  records->folder_ = folder;
  LR_ASSIGN_OR_RETURN(records->lock_, LockKnowledge(folder, patience));
  std::error_code ignored;
  if (!std::filesystem::exists(folder / "db", ignored)) LR_RETURN_IF_ERROR(CreateRecords(folder));
  rocksdb::DB* db = nullptr;
  LR_RETURN_IF_ERROR(
      RecordsStatus(rocksdb::DB::Open(RecordsOptions(), folder / "db", &db), folder));
  records->db_.reset(db);
  return records;
}

absl::Status Records::Damaged(std::string_view key) const {
  return absl::DataLossError(
      fmt::format("the knowledge base {}: the record {} is damaged", folder_.string(), key));
}

absl::StatusOr<bool> Records::Get(const std::string& key,
                                  google::protobuf::Message& message) const {
  message.Clear();
  if (db_ == nullptr) return false;
  std::string bytes;
  const rocksdb::Status status = db_->Get({}, key, &bytes);
  if (status.IsNotFound()) return false;
  LR_RETURN_IF_ERROR(RecordsStatus(status, folder_));
  if (!message.ParseFromString(bytes)) return Damaged(key);
  return true;
}

absl::StatusOr<proto::KnowledgeStats> Records::Stats() const {
  proto::KnowledgeStats stats;
  LR_RETURN_IF_ERROR(Get(RecordKey(Shelf::kStats), stats).status());
  return stats;
}

absl::Status Records::Scan(const std::string& prefix, const Visitor& visit) const {
  if (db_ == nullptr) return absl::OkStatus();
  const std::unique_ptr<rocksdb::Iterator> cursor(db_->NewIterator({}));
  for (cursor->Seek(prefix); cursor->Valid() && cursor->key().starts_with(prefix); cursor->Next()) {
    LR_RETURN_IF_ERROR(visit({cursor->key().data(), cursor->key().size()},
                             {cursor->value().data(), cursor->value().size()}));
  }
  return RecordsStatus(cursor->status(), folder_);
}

absl::Status Records::Write(const RecordChanges& changes) {
  rocksdb::WriteBatch batch;
  for (const auto& [key, value] : changes) {
    LR_RETURN_IF_ERROR(RecordsStatus(value ? batch.Put(key, *value) : batch.Delete(key), folder_));
  }
  rocksdb::WriteOptions options;
  options.sync = true;
  return RecordsStatus(db_->Write(options, &batch), folder_);
}

}  // namespace landrace
