#include "knowledge/exchange.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <utility>

#include "knowledge/exchange_lines.h"
#include "knowledge/folder.h"

namespace landrace {
namespace {

// The members of maps come in no fixed order, so they are sorted.
std::string JsonLine(const proto::KnowledgeLine& line) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  // It fails only for a type that is not compiled in.
  static_cast<void>(google::protobuf::util::MessageToJsonString(line, &text, options));
  return line.has_attempt() ? text : nlohmann::json::parse(text).dump();
}

template <typename Record>
absl::Status WriteShelf(const Records& records, Shelf shelf,
                        Record* (proto::KnowledgeLine::*field)(), std::ostream& out,
                        int64_t& count) {
  proto::KnowledgeLine line;
  line.set_format(kKnowledgeFormat);
  return records.ScanAs<Record>(RecordKey(shelf), [&](Record& record) {
    (line.*field)()->Swap(&record);
    out << JsonLine(line) << '\n';
    ++count;
    return absl::OkStatus();
  });
}

absl::StatusOr<Learned> WriteLines(const Records& records, std::ostream& out) {
  using Line = proto::KnowledgeLine;
  Learned written;
  LR_RETURN_IF_ERROR(
      WriteShelf(records, Shelf::kSearches, &Line::mutable_search, out, written.searches));
  LR_RETURN_IF_ERROR(
      WriteShelf(records, Shelf::kAttempts, &Line::mutable_attempt, out, written.attempts));
  LR_RETURN_IF_ERROR(
      WriteShelf(records, Shelf::kPrompts, &Line::mutable_prompt, out, written.prompts));
  LR_RETURN_IF_ERROR(WriteShelf(records, Shelf::kEdits, &Line::mutable_edit, out, written.edits));
  return written;
}

// Splits what it is given into lines, which end in LF, CRLF or CR.
class KnowledgeFileReader {
 public:
  explicit KnowledgeFileReader(std::string name) : name_(std::move(name)) {}

  absl::Status Take(std::string_view block) {
    for (const char c : block) {
      const bool after_return = std::exchange(after_return_, c == '\r');
      if (c != '\n' && c != '\r') {
        line_ += c;
      } else if (c == '\r' || !after_return) {
        LR_RETURN_IF_ERROR(EndLine());
      }
    }
    return line_.size() > kLongestKnowledgeLine ? EndLine() : absl::OkStatus();
  }

  absl::StatusOr<Lessons> Finish() {
    LR_RETURN_IF_ERROR(EndLine());
    return std::move(lessons_);
  }

 private:
  absl::Status EndLine() {
    if (++number_ == 1 && line_.starts_with("\x1f\x8b")) {
      return absl::InvalidArgumentError(
          fmt::format("{} is compressed with gzip; use `zcat FILE | landrace kb import -`", name_));
    }
    const absl::Status status = ReadKnowledgeLine(line_, lessons_);
    line_.clear();
    if (status.ok()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        fmt::format("{0}:{1}: line {1} cannot be imported: {2}; nothing was imported", name_,
                    number_, std::string(status.message())));
  }

  std::string name_;
  std::string line_;
  int64_t number_ = 0;
  bool after_return_ = false;
  Lessons lessons_;
};

}  // namespace

bool IsStandardOutput(const std::filesystem::path& file) {
  return file == "-" || file == "/dev/stdout";
}

absl::StatusOr<Learned> ExportKnowledge(const Records& records, const std::filesystem::path& file) {
  // Opening it anew would empty a file that it is appended to.
  if (IsStandardOutput(file)) {
    absl::StatusOr<Learned> written = WriteLines(records, std::cout);
    if (!written.ok() || std::cout.flush()) return written;
    return absl::UnavailableError(
        fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  }
  std::error_code error;
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path(), error);
  // A rename would replace a link or a device.
  const std::filesystem::file_status kind = std::filesystem::symlink_status(file, error);
  const bool in_place = std::filesystem::exists(kind) && !std::filesystem::is_regular_file(kind);
  const std::filesystem::path draft =
      in_place ? file : file.parent_path() / fmt::format(".landrace-{}.part", getpid());
  std::ofstream out(draft, std::ios::binary);
  if (!out) {
    return absl::InvalidArgumentError(
        fmt::format("cannot write {}: {}", file.string(), std::strerror(errno)));
  }
  absl::StatusOr<Learned> written = WriteLines(records, out);
  out.close();
  if (written.ok() && (!out || (!in_place && std::rename(draft.c_str(), file.c_str()) != 0))) {
    written = absl::UnavailableError(
        fmt::format("cannot write {}: {}", file.string(), std::strerror(errno)));
  }
  if (!written.ok() && !in_place) std::filesystem::remove(draft, error);
  return written;
}

absl::StatusOr<Lessons> ReadKnowledgeFile(const std::filesystem::path& file) {
  constexpr uint64_t kLargestFile = uint64_t{4} << 30;
  const std::string name = file == "-" ? "standard input" : file.string();
  absl::Status too_large = absl::InvalidArgumentError(fmt::format(
      "{} is over {} GiB; split it at line ends, and import each part", name, kLargestFile >> 30));
  std::error_code unknown;
  if (file != "-" && std::filesystem::file_size(file, unknown) > kLargestFile && !unknown) {
    return too_large;
  }
  std::ifstream opened;
  if (file != "-") opened.open(file, std::ios::binary);
  std::istream& in = file == "-" ? std::cin : opened;
  KnowledgeFileReader reader(name);
  std::string block(1 << 16, '\0');
  for (uint64_t bytes = 0; in;) {
    in.read(block.data(), std::ssize(block));
    bytes += in.gcount();
    if (bytes > kLargestFile) return too_large;
    LR_RETURN_IF_ERROR(reader.Take(std::string_view(block).substr(0, in.gcount())));
  }
  if (in.eof() && !in.bad() && (file != "-" || std::ferror(stdin) == 0)) return reader.Finish();
  return absl::InvalidArgumentError(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
}

}  // namespace landrace
