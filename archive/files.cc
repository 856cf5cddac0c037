#include "archive/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <thread>

namespace landrace {
namespace {

constexpr std::string_view kInUse =
    " is in use by a landrace that is still running; `landrace show` can read it";

// On failure, errno says why.
bool WriteAndSync(const std::filesystem::path& file, std::string_view contents) {
  std::FILE* stream = std::fopen(file.c_str(), "we");
  if (stream == nullptr) return false;
  const bool written =
      std::fwrite(contents.data(), 1, contents.size(), stream) == contents.size() &&
      std::fflush(stream) == 0 && (fsync(fileno(stream)) == 0 || errno == EINVAL);
  return std::fclose(stream) == 0 && written;
}

bool SuitsSocketAddress(std::string_view folder) {
  // A socket's path has 107 bytes, and gRPC reads it as a URI.
  constexpr size_t kLongest = 70;
  return folder.starts_with('/') && !folder.starts_with("//") && folder.size() <= kLongest &&
         std::all_of(folder.begin(), folder.end(), [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '/' || c == '.' || c == '_' || c == '-';
         });
}

}  // namespace

absl::Status WriteFailure(const std::filesystem::path& file, const std::string& cause) {
  return absl::UnavailableError(fmt::format("cannot write {}: {}", file.string(), cause));
}

std::optional<std::string> FileContents(const std::filesystem::path& file) {
  const std::ifstream stream(file, std::ios::binary);
  if (!stream) return std::nullopt;
  std::ostringstream contents;
  contents << stream.rdbuf();
  return contents.str();
}

absl::Status WriteAtomically(const std::filesystem::path& file, std::string_view contents) {
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return WriteFailure(file, error.message());
  // A rename would replace a link or a device such as /dev/stdout, so these are written through.
  const std::filesystem::file_status kind = std::filesystem::symlink_status(file, error);
  if (std::filesystem::exists(kind) && !std::filesystem::is_regular_file(kind)) {
    return WriteAndSync(file, contents) ? absl::OkStatus()
                                        : WriteFailure(file, std::strerror(errno));
  }
  const std::filesystem::path draft = folder / fmt::format(".landrace-{}.part", gettid());
  if (!WriteAndSync(draft, contents) || std::rename(draft.c_str(), file.c_str()) != 0) {
    const std::string cause = std::strerror(errno);
    std::filesystem::remove(draft, error);
    return WriteFailure(file, cause);
  }
  SyncFolder(folder);
  return absl::OkStatus();
}

void SyncFolder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

absl::StatusOr<std::unique_ptr<PrivateFolder>> PrivateFolder::Create() {
  for (const char* parent : {static_cast<const char*>(std::getenv("TMPDIR")), "/tmp"}) {
    if (parent == nullptr || !SuitsSocketAddress(parent)) continue;
    std::string path = std::string(parent) + "/landrace-XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return std::make_unique<PrivateFolder>(path);
  }
  return absl::UnavailableError(fmt::format(
      "cannot make a folder in /tmp: {}; set TMPDIR to a short path that can be written",
      std::strerror(errno)));
}

PrivateFolder::~PrivateFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

absl::StatusOr<std::unique_ptr<FolderLock>> FolderLock::Take(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return WriteFailure(folder, std::strerror(errno));
  auto lock = std::make_unique<FolderLock>(descriptor);
  // A process that has just been killed holds its locks for a moment. Where a file system cannot
  // lock a folder at all, RocksDB's own lock still keeps a second writer out.
  for (int attempt = 0; attempt < 20; ++attempt) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return FolderInUse(folder);
}

absl::Status FolderInUse(const std::filesystem::path& folder) {
  return absl::InvalidArgumentError(fmt::format("{}{}", folder.string(), kInUse));
}

bool IsFolderInUse(const absl::Status& status) {
  return std::string(status.message()).ends_with(kInUse);
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace landrace
