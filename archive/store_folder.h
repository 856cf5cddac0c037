// The plain files that stand beside RocksDB's in a store.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "task/status.h"

namespace landrace {

class EventLog;

constexpr const char* kStoreFolder = "store";  // Inside a run's folder.
constexpr const char* kFormatFile = "FORMAT";

// Gives InvalidArgument for a folder without a run, or with one that only a newer version reads.
absl::Status CheckStoreFormat(const std::filesystem::path& run);
bool HasCurrentFormat(const std::filesystem::path& store);
// Marks a store as this version's, unless it is already.
absl::Status WriteStoreFormat(const std::filesystem::path& store);

// The names of the files that hold RocksDB's data.
std::vector<std::string> DatabaseFiles(const std::filesystem::path& store);

// How many events are known to be durable. RocksDB takes a lost log file or a cut MANIFEST for a
// crash, and opens what is left; this tells the two apart.
class Watermark {
 public:
  explicit Watermark(std::filesystem::path store) : store_(std::move(store)) {}
  Watermark(const Watermark&) = delete;
  Watermark& operator=(const Watermark&) = delete;
  ~Watermark();

  // 0 if the store has none.
  static uint64_t Read(const std::filesystem::path& store);
  // Gives DataLoss if the log ends before event `committed`.
  static absl::Status Check(const std::filesystem::path& store, uint64_t committed,
                            const EventLog& log);
  // It is not synced: after a power cut it may be too low, and never too high.
  absl::Status Raise(uint64_t events);

 private:
  std::filesystem::path store_;
  int descriptor_ = -1;
};

}  // namespace landrace
