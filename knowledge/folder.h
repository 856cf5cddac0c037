// The knowledge base's folder: its format, its writer's lock, and the notes that runs leave in it.
#pragma once

#include <chrono>
#include <filesystem>
#include <memory>
#include <vector>

#include "archive/files.h"
#include "task/status.h"

namespace landrace {

constexpr int kKnowledgeFormat = 1;

// $XDG_DATA_HOME/landrace/knowledge, or the same under ~/.local/share.
absl::StatusOr<std::filesystem::path> DefaultKnowledgeFolder();

// InvalidArgument for a newer format, or for what cannot be a knowledge base. A folder that is not
// there yet is an empty one. Changes nothing.
absl::Status CheckKnowledgeFolder(const std::filesystem::path& folder);
// The same, but it also refuses a folder that holds only other things, such as a run's.
absl::Status CheckKnowledgeIsThere(const std::filesystem::path& folder);
// As CheckKnowledgeFolder, and then makes it. InvalidArgument too if it cannot be written.
absl::Status MakeKnowledgeFolder(const std::filesystem::path& folder);

// DeadlineExceeded if another has held it for all that time.
absl::StatusOr<std::unique_ptr<FolderLock>> LockKnowledge(const std::filesystem::path& folder,
                                                          std::chrono::milliseconds patience);

// Says that a run may hold lessons that the knowledge base lacks. It is held for as long as this
// object lives, and then stays on disk for anyone to claim, unless it was withdrawn.
class RunNote {
 public:
  static absl::StatusOr<RunNote> Leave(const std::filesystem::path& folder,
                                       const std::filesystem::path& run);
  // Those that no process holds.
  static std::vector<RunNote> ClaimAbandoned(const std::filesystem::path& folder);

  const std::filesystem::path& run() const { return run_; }
  // Whether it was left so long ago that a run which is not there will not be back.
  bool IsOld() const;
  void Withdraw() const;

 private:
  std::filesystem::path file_;
  std::filesystem::path run_;
  std::unique_ptr<FolderLock> lock_;
};

}  // namespace landrace
