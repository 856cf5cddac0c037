#include "workers/sandbox/scratch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>
#include <ctime>
#include <mutex>
#include <vector>

namespace landrace {
namespace {

constexpr std::string_view kScratchPrefix = "landrace-runner-";

std::vector<std::filesystem::path> EntriesOf(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error);
       entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    entries.push_back(entry->path());
  }
  return entries;
}

Descriptor OpenFolder(const std::filesystem::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

// Gives its owner all rights to it, if it is a folder.
bool OpenUpFolder(const std::filesystem::path& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) &&
         ((facts.st_mode & S_IRWXU) == S_IRWXU || chmod(path.c_str(), S_IRWXU) == 0);
}

}  // namespace

std::filesystem::path UserCacheFolder() {
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (caches != nullptr && *caches == '/') return caches;
  const char* home = std::getenv("HOME");
  return home != nullptr && *home == '/' ? std::filesystem::path(home) / ".cache" : "";
}

// Folders are moved to the top as they are met, as a path to a deep one may be too long to use.
void RemoveScratch(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> pending;
  const auto take = [&](const std::filesystem::path& entry, const std::filesystem::path& place) {
    if (!OpenUpFolder(entry)) {
      unlink(entry.c_str());
    } else if (entry == place || rename(entry.c_str(), place.c_str()) == 0) {
      pending.push_back(place);
    }
  };
  if (!OpenUpFolder(folder)) return;
  for (const std::filesystem::path& entry : EntriesOf(folder)) take(entry, entry);
  const auto start = std::chrono::steady_clock::now().time_since_epoch().count();
  for (int64_t moved = 0; !pending.empty();) {
    const std::filesystem::path inner = std::move(pending.back());
    pending.pop_back();
    for (const std::filesystem::path& entry : EntriesOf(inner)) {
      take(entry, folder / fmt::format("{}-{}", start, ++moved));
    }
    rmdir(inner.c_str());
  }
  rmdir(folder.c_str());
}

void RemoveAbandonedScratch(const std::filesystem::path& parent) {
  constexpr time_t kLeastSeconds = 60;  // A new folder is not locked yet.
  for (const std::filesystem::path& entry : EntriesOf(parent)) {
    if (!entry.filename().string().starts_with(kScratchPrefix)) continue;
    const Descriptor folder = OpenFolder(entry);
    struct stat facts {};
    if (folder && fstat(folder.get(), &facts) == 0 && facts.st_uid == geteuid() &&
        facts.st_mtime + kLeastSeconds < std::time(nullptr) &&
        flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
      RemoveScratch(entry);
    }
  }
}

absl::StatusOr<std::unique_ptr<Scratch>> Scratch::Create() {
  const char* wanted = std::getenv("TMPDIR");
  const std::vector<std::filesystem::path> places = {wanted == nullptr ? "" : wanted, "/tmp",
                                                     "/var/tmp", UserCacheFolder()};
  // PoCL loads code from the folder, and CUDA does not.
  for (const bool must_run_code : {true, false}) {
    for (const std::filesystem::path& place : places) {
      std::error_code error;
      const std::filesystem::path parent = std::filesystem::canonical(place, error);
      struct statvfs volume {};
      if (error || statvfs(parent.c_str(), &volume) != 0) continue;
      if (must_run_code && (volume.f_flag & ST_NOEXEC) != 0) continue;
      std::string path = parent / fmt::format("{}XXXXXX", kScratchPrefix);
      if (mkdtemp(path.data()) == nullptr) continue;
      Descriptor lock = OpenFolder(path);
      flock(lock.get(), LOCK_EX | LOCK_NB);
      static std::once_flag swept;
      std::call_once(swept, RemoveAbandonedScratch, parent);
      return std::make_unique<Scratch>(path, std::move(lock));
    }
  }
  return absl::UnavailableError(
      "cannot make a scratch folder in /tmp; set TMPDIR to a folder that can be written");
}

Scratch::~Scratch() { RemoveScratch(path_); }

}  // namespace landrace
