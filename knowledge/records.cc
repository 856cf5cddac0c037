#include "knowledge/records.h"

#include <fmt/format.h>
#include <rocksdb/db.h>
#include <rocksdb/env.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <charconv>
#include <thread>
#include <tuple>

#include "archive/silent_logger.h"
#include "knowledge/folder.h"

namespace landrace {
namespace {

absl::Status DamagedRecords(const std::filesystem::path& folder, const std::string& cause) {
  return absl::DataLossError(
      fmt::format("the knowledge base {} is damaged: {}; `landrace kb repair` saves what is left",
                  folder.string(), cause));
}

absl::Status RecordsStatus(const rocksdb::Status& status, const std::filesystem::path& folder) {
  if (status.ok()) return absl::OkStatus();
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound()) {
    return DamagedRecords(folder, status.ToString());
  }
  return absl::UnavailableError(
      fmt::format("the knowledge base {}: {}", folder.string(), status.ToString()));
}

rocksdb::Options RecordsOptions() {
  rocksdb::Options options;
  options.db_host_id.clear();  // Each table would name the host, and folders are shared.
  options.info_log = std::make_shared<SilentLogger>();
  options.allow_fallocate = false;
  options.write_buffer_size = 16 << 20;  // Each reader beside a writer holds as much.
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

std::vector<std::filesystem::path> TablesIn(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> tables;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder / "db", error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().extension() == ".sst") tables.push_back(entry->path());
  }
  return tables;
}

// Every write leaves its stats. Empty for a table that a crash left unfinished.
proto::KnowledgeStats StatsInTable(const std::filesystem::path& table) {
  proto::KnowledgeStats stats;
  rocksdb::SstFileReader reader(RecordsOptions());
  if (!reader.Open(table).ok()) return stats;
  const std::unique_ptr<rocksdb::Iterator> cursor(reader.NewIterator({}));
  cursor->Seek(RecordKey(Shelf::kStats));
  if (cursor->Valid()) stats.ParseFromString(cursor->value().ToString());
  return stats;
}

// A reader takes a table that is missing or cut short for one that is still being written, and sees
// the records as they were before it. A strict opening does not, but is safe only with no writer.
absl::Status CheckTablesAreThere(const std::filesystem::path& folder) {
  const absl::StatusOr<std::unique_ptr<FolderLock>> lock = LockKnowledge(folder, {});
  if (absl::IsDeadlineExceeded(lock.status())) return absl::OkStatus();  // The writer has checked.
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status = rocksdb::DB::OpenForReadOnly(RecordsOptions(), folder / "db", &db);
  delete db;
  return RecordsStatus(status, folder);
}

// From each end, up to the damage.
void VisitBothEnds(rocksdb::Iterator& cursor, const Records::Visitor& visit) {
  const auto goes_on = [&] {
    return cursor.Valid() && visit(cursor.key().ToString(), cursor.value().ToString()).ok();
  };
  for (cursor.SeekToFirst(); goes_on();) cursor.Next();
  if (cursor.status().ok()) return;
  for (cursor.SeekToLast(); goes_on();) cursor.Prev();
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
    const std::vector<std::filesystem::path> tables = TablesIn(folder);
    rocksdb::DB* db = nullptr;
    const rocksdb::Status status = rocksdb::DB::OpenAsSecondary(
        RecordsOptions(), folder / "db", records->reader_folder_->path(), &db);
    records->db_.reset(db);
    if (status.ok() && manifest() == before) {
      LR_RETURN_IF_ERROR(records->CheckNoneHidden(tables));
      return records;
    }
    if (status.ok() && attempt == kTries) return records;
    if (attempt == kTries && status.IsTryAgain()) {
      return DamagedRecords(folder, "the MANIFEST that db/CURRENT names is missing");
    }
    if (attempt == kTries) return RecordsStatus(status, folder);
    records->db_.reset();
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

// RocksDB takes a MANIFEST that is cut short for an older one, and its next writer would delete the
// tables that it no longer names. Those were listed before the opening, so none is a later write.
absl::Status Records::CheckNoneHidden(const std::vector<std::filesystem::path>& tables) const {
  std::vector<rocksdb::LiveFileMetaData> live;
  db_->GetLiveFilesMetaData(&live);
  const auto progress = [](const proto::KnowledgeStats& stats) {
    return std::tuple(stats.attempts(), stats.searches(), stats.writes());
  };
  for (const std::filesystem::path& table : tables) {
    const std::string name = table.filename();
    if (std::any_of(live.begin(), live.end(),
                    [&](const auto& file) { return file.name.ends_with(name); })) {
      continue;
    }
    LR_ASSIGN_OR_RETURN(const proto::KnowledgeStats stats, Stats());
    if (progress(StatsInTable(table)) > progress(stats)) {
      return DamagedRecords(
          folder_,
          fmt::format(
              "{} is out of reach, as the MANIFEST or an earlier table is cut short or missing",
              name));
    }
  }
  return absl::OkStatus();
}

void Records::Salvage(const std::filesystem::path& folder, const Visitor& visit) {
  for (const std::filesystem::path& table : TablesIn(folder)) {
    rocksdb::SstFileReader reader(RecordsOptions());
    if (!reader.Open(table).ok()) continue;
    VisitBothEnds(*std::unique_ptr<rocksdb::Iterator>(reader.NewIterator({})), visit);
  }
  // For what is only in its log.
  const absl::StatusOr<std::unique_ptr<PrivateFolder>> scratch = PrivateFolder::Create();
  rocksdb::DB* opened = nullptr;
  if (!scratch.ok() ||
      !rocksdb::DB::OpenAsSecondary(RecordsOptions(), folder / "db", (*scratch)->path(), &opened)
           .ok()) {
    return;
  }
  const std::unique_ptr<rocksdb::DB> db(opened);
  VisitBothEnds(*std::unique_ptr<rocksdb::Iterator>(db->NewIterator({})), visit);
}

absl::StatusOr<std::unique_ptr<Records>> Records::OpenToWrite(const std::filesystem::path& folder,
                                                              std::chrono::milliseconds patience) {
  LR_RETURN_IF_ERROR(MakeKnowledgeFolder(folder));
  auto records = std::make_unique<Records>();
  records->folder_ = folder;
  LR_ASSIGN_OR_RETURN(records->lock_, LockKnowledge(folder, patience));
  std::error_code ignored;
  const bool is_new = !std::filesystem::exists(folder / "db", ignored);
  LR_RETURN_IF_ERROR(is_new ? CreateRecords(folder) : OpenToRead(folder).status());
  rocksdb::DB* db = nullptr;
  LR_RETURN_IF_ERROR(
      RecordsStatus(rocksdb::DB::Open(RecordsOptions(), folder / "db", &db), folder));
  records->db_.reset(db);
  return records;
}

absl::Status Records::Damaged(std::string_view key) const {
  return DamagedRecords(folder_, fmt::format("the record {} cannot be read", key));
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

absl::StatusOr<proto::KnowledgeStats> Records::CheckedStats() const {
  if (db_ == nullptr) return Stats();
  LR_RETURN_IF_ERROR(CheckTablesAreThere(folder_));
  LR_RETURN_IF_ERROR(RecordsStatus(db_->VerifyChecksum(), folder_));
  return Stats();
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
