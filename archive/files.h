// File operations that a crash cannot leave half done.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "task/status.h"

namespace landrace {

// Unavailable, with the file's name and the cause.
absl::Status WriteFailure(const std::filesystem::path& file, const std::string& cause);

// Nothing if it cannot be read.
std::optional<std::string> FileContents(const std::filesystem::path& file);

// Makes the folders above it. Readers see the old contents or the new, and never a part.
absl::Status WriteAtomically(const std::filesystem::path& file, std::string_view contents);

// Makes a rename inside the folder durable, where the file system can.
void SyncFolder(const std::filesystem::path& folder);

// A new folder that only this user can enter, removed with all that it holds.
class PrivateFolder {
 public:
  // Its path is short and plain enough for the address of a socket.
  static absl::StatusOr<std::unique_ptr<PrivateFolder>> Create();
  explicit PrivateFolder(std::filesystem::path path) : path_(std::move(path)) {}
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The refusal of a second writer.
absl::Status FolderInUse(const std::filesystem::path& folder);
bool IsFolderInUse(const absl::Status& status);

// Keeps other processes from writing to a folder, until this one ends in whatever way.
class FolderLock {
 public:
  static absl::StatusOr<std::unique_ptr<FolderLock>> Take(const std::filesystem::path& folder);
  explicit FolderLock(int descriptor) : descriptor_(descriptor) {}
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace landrace
