#include "archive/mirror.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>
#include <sstream>
#include <vector>

#include "archive/content_hash.h"
#include "archive/store_folder.h"

namespace landrace {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWriterFile = "WRITER";
constexpr uint64_t kLongestTailBytes = 64 << 20;  // Readers hold it in memory.

// A state folder such as /tmp is everyone's.
bool IsOwnFolder(const fs::path& folder) {
  struct stat facts = {};
  return lstat(folder.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
}

// Tables never change, and are renamed into place, so one that is there is whole.
absl::Status ShipTable(const fs::path& from, const fs::path& to) {
  std::error_code error, absent;
  if (fs::file_size(from, error) == fs::file_size(to, absent) && !absent) return absl::OkStatus();
  const fs::path draft = to.parent_path() / ".table.part";
  fs::copy_file(from, draft, fs::copy_options::overwrite_existing, error);
  if (!error) {
    const int descriptor = open(draft.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0 || fsync(descriptor) != 0) error.assign(errno, std::generic_category());
    if (descriptor >= 0) close(descriptor);
  }
  if (!error) fs::rename(draft, to, error);
  if (!error) return absl::OkStatus();
  fs::remove(draft, absent);
  return WriteFailure(to, error.message());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Mirror>> Mirror::Open(const fs::path& store,
                                                     const StateDir& state_dir) {
  auto mirror = std::make_unique<Mirror>();
  mirror->shared_ = store;
  std::error_code ignored;
  mirror->local_ =
      state_dir.folder /
      fmt::format("landrace-{:016x}", ContentHash(fs::canonical(store, ignored).string()));
  mirror->interval_ = std::chrono::duration<double>(state_dir.checkpoint_seconds);
  LR_RETURN_IF_ERROR(mirror->Lock());
  LR_RETURN_IF_ERROR(WriteStoreFormat(store));

  // The claim comes before the tail is read, so an earlier writer acknowledges nothing unread.
  const std::optional<std::string> previous = FileContents(store / kWriterFile);
  std::istringstream(previous.value_or("")) >> mirror->epoch_;
  std::random_device random;
  mirror->writer_ = fmt::format("{} {:08x}{:08x}\n", ++mirror->epoch_, random(), random());
  LR_RETURN_IF_ERROR(WriteAtomically(store / kWriterFile, mirror->writer_));
  const uint64_t committed = Watermark::Read(store);
  const LogTail tail = ReadTail(store);

  const bool current = previous && IsOwnFolder(mirror->local_) &&
                       FileContents(mirror->local_ / kWriterFile) == previous;
  if (!current || !mirror->OpenCopy(committed, tail).ok()) {
    LR_RETURN_IF_ERROR(mirror->CopyFromShared());
    LR_RETURN_IF_ERROR(mirror->OpenCopy(committed, tail));
  }
  LR_RETURN_IF_ERROR(WriteAtomically(mirror->local_ / kWriterFile, mirror->writer_));
  // The copy may hold events that were never shipped, and the new segment must follow on.
  LR_RETURN_IF_ERROR(mirror->BeginCheckpoint());
  LR_RETURN_IF_ERROR(mirror->checkpoint_.get());
  mirror->sound_ = true;
  return mirror;
}

absl::Status Mirror::TakeOver(const fs::path& store, EventLog& log) {
  std::error_code ignored;
  if (fs::remove(store / kWriterFile, ignored)) SyncFolder(store);
  LR_RETURN_IF_ERROR(log.Extend(ReadTail(store)));
  LR_RETURN_IF_ERROR(log.Sync());
  RemoveTail(store);
  return absl::OkStatus();
}

Mirror::~Mirror() {
  if (checkpoint_.valid() && !checkpoint_.get().ok()) sound_ = false;
  if (sound_ && segment_->bytes() > 0 && segment_->Sync().ok() && BeginCheckpoint().ok()) {
    checkpoint_.wait();
  }
  if (lock_ >= 0) close(lock_);
}

// RocksDB's own lock, so that it keeps out a writer that works in place, also on another machine.
absl::Status Mirror::Lock() {
  const fs::path file = shared_ / "LOCK";
  lock_ = open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0) return WriteFailure(file, std::strerror(errno));
  struct flock whole = {};
  whole.l_type = F_WRLCK;
  if (fcntl(lock_, F_OFD_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES)) {
    return absl::OkStatus();
  }
  return FolderInUse(shared_.parent_path());
}

absl::Status Mirror::OpenCopy(uint64_t committed, const LogTail& tail) {
  LR_ASSIGN_OR_RETURN(auto log, EventLog::Open(local_, EventLog::Access::kWrite));
  LR_RETURN_IF_ERROR(log->Extend(tail));
  LR_RETURN_IF_ERROR(Watermark::Check(shared_, committed, *log));
  LR_ASSIGN_OR_RETURN(events_, log->Last());
  log_ = std::move(log);
  return absl::OkStatus();
}

// Tables of a checkpoint that was cut off come too, so that RocksDB does not use their names again.
absl::Status Mirror::CopyFromShared() const {
  std::error_code error;
  fs::remove_all(local_, error);
  if (!error) fs::create_directories(local_, error);
  if (!error) fs::permissions(local_, fs::perms::owner_all, error);
  for (const std::string& name : DatabaseFiles(shared_)) {
    if (!error) fs::copy_file(shared_ / name, local_ / name, error);
  }
  return error ? WriteFailure(local_, error.message()) : absl::OkStatus();
}

absl::Status Mirror::CheckStillWriter() const {
  if (FileContents(shared_ / kWriterFile) == writer_) return absl::OkStatus();
  return absl::UnavailableError(
      fmt::format("another landrace has taken over {}", shared_.parent_path().string()));
}

void Mirror::Append(std::string_view event) {
  segment_->Append(event);
  ++events_;
}

absl::Status Mirror::Commit() {
  sound_ = false;
  LR_RETURN_IF_ERROR(segment_->Sync());
  LR_RETURN_IF_ERROR(CheckStillWriter());
  if (checkpoint_.valid() &&
      checkpoint_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    LR_RETURN_IF_ERROR(checkpoint_.get());
  }
  const bool due = segment_->bytes() >= kLongestTailBytes ||
                   std::chrono::steady_clock::now() - last_checkpoint_ >= interval_;
  if (due && !checkpoint_.valid()) LR_RETURN_IF_ERROR(BeginCheckpoint());
  sound_ = true;
  return absl::OkStatus();
}

absl::Status Mirror::BeginCheckpoint() {
  LR_RETURN_IF_ERROR(CheckStillWriter());
  LR_ASSIGN_OR_RETURN(segment_, TailSegment::Begin(shared_, epoch_, events_ + 1));
  last_checkpoint_ = std::chrono::steady_clock::now();
  checkpoint_ = std::async(std::launch::async, [this] {
    return log_->WithLiveFiles([this](const EventLog::LiveFiles& files) { return Ship(files); });
  });
  return absl::OkStatus();
}

// The manifest, and the file that names it, switch from one whole checkpoint to the next.
absl::Status Mirror::Ship(const EventLog::LiveFiles& files) const {
  for (const std::string& table : files.tables) {
    LR_RETURN_IF_ERROR(CheckStillWriter());
    LR_RETURN_IF_ERROR(ShipTable(local_ / table, shared_ / table));
  }
  SyncFolder(shared_);
  std::string manifest = FileContents(local_ / files.manifest).value_or("");
  if (manifest.size() < files.manifest_bytes) {
    return absl::UnavailableError(
        fmt::format("cannot read {}", (local_ / files.manifest).string()));
  }
  manifest.resize(files.manifest_bytes);
  LR_RETURN_IF_ERROR(CheckStillWriter());
  LR_RETURN_IF_ERROR(WriteAtomically(shared_ / files.manifest, manifest));
  LR_RETURN_IF_ERROR(WriteAtomically(shared_ / "CURRENT", files.manifest + "\n"));

  std::error_code ignored;
  for (const std::string& name : DatabaseFiles(shared_)) {
    const bool live = name == "CURRENT" || name == files.manifest ||
                      std::count(files.tables.begin(), files.tables.end(), name) > 0;
    if (!live) fs::remove(shared_ / name, ignored);
  }
  segment_->RemoveEarlierSegments();
  return absl::OkStatus();
}

}  // namespace landrace
