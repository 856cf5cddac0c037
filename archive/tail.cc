#include "archive/tail.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <set>
#include <utility>

#include "archive/content_hash.h"
#include "archive/files.h"

namespace landrace {
namespace {

constexpr const char* kTailFolder = "tail";
constexpr size_t kTailDigits = 16;

struct TailHeader {
  uint64_t bytes = 0;
  uint64_t hash = 0;
};

// Oldest first.
std::set<std::string> SegmentNames(const std::filesystem::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.size() == 2 * kTailDigits + 1 && name[kTailDigits] == '-') names.insert(name);
  }
  return names;
}

void ReadSegment(std::string_view bytes, uint64_t number, LogTail& tail) {
  tail.erase(tail.lower_bound(number), tail.end());
  TailHeader header;
  while (bytes.size() >= sizeof(header)) {
    std::memcpy(&header, bytes.data(), sizeof(header));
    bytes.remove_prefix(sizeof(header));
    const std::string_view event = bytes.substr(0, header.bytes);
    if (event.size() != header.bytes || ContentHash(event) != header.hash) return;
    tail.emplace_hint(tail.end(), number++, event);
    bytes.remove_prefix(event.size());
  }
}

}  // namespace

LogTail ReadTail(const std::filesystem::path& store) {
  LogTail tail;
  for (const std::string& name : SegmentNames(store / kTailFolder)) {
    uint64_t first = 0;
    std::from_chars(name.data() + kTailDigits + 1, name.data() + name.size(), first, 16);
    ReadSegment(FileContents(store / kTailFolder / name).value_or(""), first, tail);
  }
  return tail;
}

void RemoveTail(const std::filesystem::path& store) {
  std::error_code ignored;
  std::filesystem::remove_all(store / kTailFolder, ignored);
}

absl::StatusOr<std::unique_ptr<TailSegment>> TailSegment::Begin(const std::filesystem::path& store,
                                                                uint64_t epoch, uint64_t first) {
  const std::filesystem::path folder = store / kTailFolder;
  const std::filesystem::path file = folder / fmt::format("{:016x}-{:016x}", epoch, first);
  std::error_code ignored;
  if (std::filesystem::create_directory(folder, ignored)) SyncFolder(store);
  const int descriptor = open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor < 0) return WriteFailure(file, std::strerror(errno));
  SyncFolder(folder);
  return std::make_unique<TailSegment>(file, descriptor);
}

TailSegment::TailSegment(std::filesystem::path file, int descriptor)
    : file_(std::move(file)), descriptor_(descriptor) {}

TailSegment::~TailSegment() { close(descriptor_); }

void TailSegment::Append(std::string_view event) {
  const TailHeader header{event.size(), ContentHash(event)};
  pending_.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(event);
  bytes_ += sizeof(header) + event.size();
}

absl::Status TailSegment::Sync() {
  for (std::string_view rest = pending_; !rest.empty();) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return WriteFailure(file_, std::strerror(errno));
    if (written > 0) rest.remove_prefix(written);
  }
  pending_.clear();
  if (fdatasync(descriptor_) != 0) return WriteFailure(file_, std::strerror(errno));
  return absl::OkStatus();
}

void TailSegment::RemoveEarlierSegments() const {
  std::error_code ignored;
  for (const std::string& name : SegmentNames(file_.parent_path())) {
    if (name >= file_.filename().string()) return;
    std::filesystem::remove(file_.parent_path() / name, ignored);
  }
}

}  // namespace landrace
