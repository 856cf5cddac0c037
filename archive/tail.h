// The events after a store's checkpoint, in plain files that only grow, as suits a network file
// system. A segment is named by its writer's epoch and its first event.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "task/status.h"

namespace landrace {

using LogTail = std::map<uint64_t, std::string>;  // Serialised events, by number.

// A segment ends at a torn record, and replaces whatever earlier ones hold from its start on.
LogTail ReadTail(const std::filesystem::path& store);
void RemoveTail(const std::filesystem::path& store);

class TailSegment {
 public:
  static absl::StatusOr<std::unique_ptr<TailSegment>> Begin(const std::filesystem::path& store,
                                                            uint64_t epoch, uint64_t first);
  TailSegment(std::filesystem::path file, int descriptor);
  TailSegment(const TailSegment&) = delete;
  TailSegment& operator=(const TailSegment&) = delete;
  ~TailSegment();

  void Append(std::string_view event);
  // Makes all that was appended durable.
  absl::Status Sync();
  uint64_t bytes() const { return bytes_; }

  // Safe beside the other calls.
  void RemoveEarlierSegments() const;

 private:
  const std::filesystem::path file_;
  const int descriptor_;
  std::string pending_;
  uint64_t bytes_ = 0;
};

}  // namespace landrace
