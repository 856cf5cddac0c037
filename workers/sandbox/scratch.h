// The one folder that a confined process may write to.
#pragma once

#include <filesystem>
#include <memory>

#include "task/status.h"
#include "workers/sandbox/descriptor.h"

namespace landrace {

class Scratch {
 public:
  // In TMPDIR, or else the first usual place that can be written and lets code run. The first call
  // also removes the folders of workers that were killed together with their wardens.
  static absl::StatusOr<std::unique_ptr<Scratch>> Create();
  Scratch(std::filesystem::path path, Descriptor lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}
  ~Scratch();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;  // Tells other workers that the folder is in use.
};

// Whatever the modes and the depth of what is in it. It follows no link.
void RemoveScratch(const std::filesystem::path& folder);

// Removes this user's scratch folders in `parent` that are a minute old and in no one's use.
void RemoveAbandonedScratch(const std::filesystem::path& parent);

// The user's folder for caches; empty if there is no home.
std::filesystem::path UserCacheFolder();

}  // namespace landrace
