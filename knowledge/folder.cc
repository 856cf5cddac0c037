#include "knowledge/folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <random>
#include <sstream>
#include <thread>

namespace landrace {
namespace {

constexpr const char* kFormatName = "landrace-knowledge";

// Null if another holds it. Where a file system has no locks, RocksDB's own still guards its files.
absl::StatusOr<std::unique_ptr<FolderLock>> TryToLock(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return absl::UnavailableError(
        fmt::format("cannot open {}: {}", path.string(), std::strerror(errno)));
  }
  auto lock = std::make_unique<FolderLock>(descriptor);
  if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) lock.reset();
  return lock;
}

absl::Status Unusable(const std::filesystem::path& folder, const std::string& cause) {
  return absl::InvalidArgumentError(
      fmt::format("cannot use {} as a knowledge base: {}", folder.string(), cause));
}

}  // namespace

absl::StatusOr<std::filesystem::path> DefaultKnowledgeFolder() {
  const char* data = std::getenv("XDG_DATA_HOME");
  // The XDG specification has a relative path ignored.
  if (data != nullptr && data[0] == '/') return std::filesystem::path(data) / "landrace/knowledge";
  const char* home = std::getenv("HOME");
  if (home != nullptr && home[0] == '/') {
    return std::filesystem::path(home) / ".local/share/landrace/knowledge";
  }
  return absl::InvalidArgumentError(
      "neither XDG_DATA_HOME nor HOME names a folder for the knowledge base; give --knowledge DIR");
}

absl::Status CheckKnowledgeFolder(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::exists(folder, error)) {
    return error ? Unusable(folder, error.message()) : absl::OkStatus();
  }
  if (!std::filesystem::is_directory(folder, error)) return Unusable(folder, "it is not a folder");
  // In this order, as a writer makes the file first.
  const bool has_records = std::filesystem::exists(folder / "db", error);
  if (error) return Unusable(folder, error.message());
  const std::optional<std::string> text = FileContents(folder / "FORMAT");
  if (!text) {
    return has_records ? Unusable(folder, "it has a 'db', but no FORMAT file that can be read")
                       : absl::OkStatus();
  }
  std::string name;
  int version = 0;
  std::istringstream(*text) >> name >> version;
  if (name != kFormatName || version < 1) {
    return Unusable(folder, "its FORMAT file is damaged, or is not a knowledge base's");
  }
  if (version <= kKnowledgeFormat) return absl::OkStatus();
  return Unusable(folder, fmt::format("it has format {}, and this landrace reads format {}; use a "
                                      "newer one",
                                      version, kKnowledgeFormat));
}

absl::Status CheckKnowledgeIsThere(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(CheckKnowledgeFolder(folder));
  std::error_code error;
  std::string other;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name == "FORMAT" || name == "pending") return absl::OkStatus();
    if (!name.starts_with('.') && name != "lost+found") other = std::max(other, name);
  }
  if (other.empty()) return absl::OkStatus();
  return Unusable(folder,
                  std::filesystem::exists(folder / "store/FORMAT", error)
                      ? "it is a run's folder; `landrace resume` with --knowledge DIR hands "
                        "a run to a knowledge base"
                      : fmt::format("it has no FORMAT file, and holds other things, such "
                                    "as '{}'",
                                    other));
}

absl::Status MakeKnowledgeFolder(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(CheckKnowledgeFolder(folder));
  std::error_code error;
  std::filesystem::create_directories(folder / "pending", error);
  if (error) return Unusable(folder, error.message());
  if (access(folder.c_str(), W_OK) != 0) return Unusable(folder, std::strerror(errno));
  if (std::filesystem::exists(folder / "FORMAT", error)) return absl::OkStatus();
  const absl::Status written =
      WriteAtomically(folder / "FORMAT", fmt::format("{} {}\n", kFormatName, kKnowledgeFormat));
  return written.ok() ? written : Unusable(folder, std::string(written.message()));
}

absl::StatusOr<std::unique_ptr<FolderLock>> LockKnowledge(const std::filesystem::path& folder,
                                                          std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    // Not the folder itself, which a run locks if it is also that run's.
    LR_ASSIGN_OR_RETURN(auto lock, TryToLock(folder / "pending"));
    if (lock != nullptr) return lock;
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::DeadlineExceededError(
          fmt::format("another landrace is writing to {}", folder.string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

absl::StatusOr<RunNote> RunNote::Leave(const std::filesystem::path& folder,
                                       const std::filesystem::path& run) {
  std::random_device random;
  RunNote note;
  note.run_ = run;
  note.file_ = folder / "pending" / fmt::format("{:08x}{:08x}.run", random(), random());
  // It gets its name only once it is held.
  const auto draft = std::filesystem::path(note.file_).replace_extension(".draft");
  LR_RETURN_IF_ERROR(WriteAtomically(draft, run.string()));
  LR_ASSIGN_OR_RETURN(note.lock_, TryToLock(draft));
  std::error_code error;
  std::filesystem::rename(draft, note.file_, error);
  if (error) return Unusable(folder, error.message());
  SyncFolder(folder / "pending");
  return note;
}

std::vector<RunNote> RunNote::ClaimAbandoned(const std::filesystem::path& folder) {
  std::vector<RunNote> notes;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder / "pending", error), end; entry != end;
       entry.increment(error)) {
    if (entry->path().extension() != ".run") continue;
    absl::StatusOr<std::unique_ptr<FolderLock>> lock = TryToLock(entry->path());
    const std::optional<std::string> run = FileContents(entry->path());
    if (!lock.ok() || *lock == nullptr || !run) continue;
    RunNote& note = notes.emplace_back();
    note.file_ = entry->path();
    note.run_ = *run;
    note.lock_ = *std::move(lock);
  }
  return notes;
}

bool RunNote::IsOld() const {
  std::error_code error;
  const auto left = std::filesystem::last_write_time(file_, error);
  return !error && std::filesystem::file_time_type::clock::now() - left > std::chrono::days(30);
}

void RunNote::Withdraw() const {
  std::error_code ignored;
  std::filesystem::remove(file_, ignored);
}

}  // namespace landrace
