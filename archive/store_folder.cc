#include "archive/store_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <sstream>

#include "archive/event_log.h"
#include "archive/files.h"

namespace landrace {
namespace {

// Format 1 has no journals, tail or run-time dims, and its readers would pass over them.
constexpr int kStoreFormat = 2;
constexpr const char* kWatermarkFile = "COMMITTED";

std::string FormatText() { return fmt::format("landrace {}\n", kStoreFormat); }

}  // namespace

// The version is a plain file, as merely opening RocksDB to write would change a newer store.
absl::Status CheckStoreFormat(const std::filesystem::path& run) {
  const std::filesystem::path file = run / kStoreFolder / kFormatFile;
  const std::optional<std::string> text = FileContents(file);
  if (!text) {
    return absl::InvalidArgumentError(
        fmt::format("{} holds no run; give the --out folder of `landrace run`", run.string()));
  }
  std::string product;
  int version = 0;
  std::istringstream(*text) >> product >> version;
  if (product != "landrace" || version < 1) {
    return absl::InvalidArgumentError(fmt::format("{} is damaged", file.string()));
  }
  if (version > kStoreFormat) {
    return absl::InvalidArgumentError(
        fmt::format("{} has store format {}, and this landrace reads format {}; use a newer one",
                    run.string(), version, kStoreFormat));
  }
  return absl::OkStatus();
}

bool HasCurrentFormat(const std::filesystem::path& store) {
  return FileContents(store / kFormatFile) == FormatText();
}

absl::Status WriteStoreFormat(const std::filesystem::path& store) {
  if (HasCurrentFormat(store)) return absl::OkStatus();
  return WriteAtomically(store / kFormatFile, FormatText());
}

std::vector<std::string> DatabaseFiles(const std::filesystem::path& store) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(store, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.ends_with(".sst") || name.ends_with(".log") || name.starts_with("MANIFEST-") ||
        name == "CURRENT") {
      names.push_back(name);
    }
  }
  return names;
}

Watermark::~Watermark() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t Watermark::Read(const std::filesystem::path& store) {
  uint64_t events = 0;
  std::istringstream(FileContents(store / kWatermarkFile).value_or("")) >> events;
  return events;
}

absl::Status Watermark::Check(const std::filesystem::path& store, uint64_t committed,
                              const EventLog& log) {
  LR_ASSIGN_OR_RETURN(const uint64_t last, log.Last());
  if (last == 0) return absl::DataLossError(fmt::format("{}: the log is empty", store.string()));
  if (last >= committed) return absl::OkStatus();
  return absl::DataLossError(fmt::format(
      "{} is damaged: {} events were committed, and {} are left, so one of its files is lost or "
      "cut short; restore a backup, or delete {} to go on without the others",
      store.string(), committed, last, (store / kWatermarkFile).string()));
}

absl::Status Watermark::Raise(uint64_t events) {
  const std::filesystem::path file = store_ / kWatermarkFile;
  if (descriptor_ < 0) descriptor_ = open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  const std::string text = fmt::format("{:20}\n", events);
  if (descriptor_ >= 0 && pwrite(descriptor_, text.data(), text.size(), 0) == std::ssize(text)) {
    return absl::OkStatus();
  }
  return WriteFailure(file, std::strerror(errno));
}

}  // namespace landrace
