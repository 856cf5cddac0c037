#include "knowledge/exchange.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "knowledge/edits.h"
#include "knowledge/folder.h"
#include "knowledge/kept_prompts.h"
#include "knowledge/recipes.h"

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

// False for NaN.
bool IsRatio(double ratio) { return ratio >= 1e-9 && ratio <= 1e9; }

bool IsSoundStage(const proto::StageSchedule& stage) {
  return stage.row_length() > 0 && stage.element_bytes() > 0 && stage.loaded_bytes() > 0 &&
         stage.share() >= 0 && stage.share() <= 1;
}

// Each of these gives what is wrong, or null.

template <typename Record>
const char* FaultOfOrigin(const Record& record) {
  if (record.id() == 0) return "it has no id";
  if (record.device().name().find_first_not_of(" \t") == std::string::npos) {
    return "it has no device name";
  }
  if (record.device().target() == proto::TARGET_UNSPECIFIED ||
      !proto::Target_IsValid(record.device().target())) {
    return "its device has no target";
  }
  return record.origin().run().empty() ? "it names no run as its origin" : nullptr;
}

template <typename Record>
const char* FaultOfHeading(const Record& record) {
  constexpr int64_t kLargestCount = int64_t{1} << 56;
  const proto::WorkloadFacts& workload = record.workload();
  if (const char* fault = FaultOfOrigin(record)) return fault;
  if (workload.family().empty() || workload.dtype().empty()) return "it has no workload";
  for (const int64_t count : {workload.rows(), workload.row_length(), workload.window(),
                              workload.read_bytes(), workload.written_bytes()}) {
    if (count < 0 || count > kLargestCount) return "a size of its workload is out of range";
  }
  return IsRatio(workload.intensity() + 1) ? nullptr : "its workload's intensity is out of range";
}

const char* FaultOf(const proto::Attempt& attempt) {
  if (attempt.verdict() == proto::VERDICT_UNSPECIFIED ||
      !proto::Verdict_IsValid(attempt.verdict())) {
    return "it has no verdict";
  }
  if (!proto::Bottleneck_IsValid(attempt.bottleneck()) ||
      !proto::Bottleneck_IsValid(attempt.reverse_bottleneck())) {
    return "its bottleneck is unknown";
  }
  if (attempt.technique().words().empty()) return "it has no technique";
  if (attempt.has_speedup() && attempt.verdict() != proto::VERDICT_CORRECT) {
    return "a kernel that failed has no speedup";
  }
  if (attempt.has_speedup() && !IsRatio(attempt.speedup())) return "its speedup is out of range";
  return FaultOfHeading(attempt);
}

const char* FaultOf(const proto::SearchRecord& search) {
  if (search.evaluations() < 1) return "it has no evaluations";
  for (const proto::Recipe& recipe : search.recipes()) {
    if (recipe.file().size() > kLargestKeptFile) return "a recipe's kernel file is too large";
    if (!IsRatio(recipe.slowdown())) return "a recipe's slowdown is out of range";
    if (!std::all_of(recipe.stages().begin(), recipe.stages().end(), IsSoundStage))
      return "a size in a recipe is out of range";
  }
  for (const proto::Sample& sample : search.samples()) {
    if (!IsRatio(sample.slowdown()) || !IsSoundStage(sample.stage()))
      return "a sample is out of range";
  }
  for (const proto::RecipeUse& use : search.uses()) {
    if (use.has_slowdown() && !IsRatio(use.slowdown())) return "a use's slowdown is out of range";
  }
  return FaultOfHeading(search);
}

const char* FaultOf(const proto::KeptPrompt& prompt) {
  const char* fault = FaultOfPrompt(prompt);
  return fault != nullptr ? fault : FaultOfOrigin(prompt);
}

const char* FaultOf(const proto::InsightEdit& edit) {
  if (edit.id() == 0) return "it has no id";
  if (edit.model().empty() || edit.run().empty()) return "it does not say who made it";
  return FaultOfEdit(edit);
}

template <typename Record>
std::string TakeRecord(Record& record, std::vector<Record>& list) {
  if (const char* fault = FaultOf(record)) return fault;
  list.push_back(std::move(record));
  return "";
}

// Gives what is wrong, or nothing. Protobuf's own parser forgives much that is not JSON.
std::string ReadLine(const std::string& text, Lessons& lessons) {
  const nlohmann::json json = nlohmann::json::parse(text, nullptr, false);
  if (!json.is_object()) return "it is not one whole JSON object";
  if (!json.contains("format") || !json["format"].is_number() || json["format"] < 1) {
    return "it has no format number, so it is not from `landrace kb export`";
  }
  if (json["format"] > kKnowledgeFormat) {
    return fmt::format("it has format {}, and this landrace reads format {}; use a newer one",
                       json["format"].dump(), kKnowledgeFormat);
  }
  proto::KnowledgeLine line;
  const auto parsed = google::protobuf::util::JsonStringToMessage(text, &line);
  if (!parsed.ok()) return std::string(parsed.message());
  if (line.has_attempt()) return TakeRecord(*line.mutable_attempt(), lessons.attempts);
  if (line.has_search()) return TakeRecord(*line.mutable_search(), lessons.searches);
  if (line.has_prompt()) return TakeRecord(*line.mutable_prompt(), lessons.prompts);
  if (line.has_edit()) return TakeRecord(*line.mutable_edit(), lessons.edits);
  return "it holds neither an attempt nor a search, a prompt or an edit";
}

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
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::ifstream opened;
  if (file != "-") opened.open(file, std::ios::binary);
  std::istream& in = file == "-" ? std::cin : opened;
  const std::string name = file == "-" ? "standard input" : file.string();
  Lessons lessons;
  int64_t number = 0;
  for (std::string text; std::getline(in, text);) {
    ++number;
    if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    if (const std::string fault = ReadLine(text, lessons); !fault.empty()) {
      return absl::InvalidArgumentError(fmt::format(
          "{0}:{1}: line {1} cannot be imported: {2}; nothing was imported", name, number, fault));
    }
  }
  if (in.eof() && !in.bad() && (file != "-" || std::ferror(stdin) == 0)) return lessons;
  return absl::InvalidArgumentError(fmt::format("cannot read {}: {}", name, std::strerror(errno)));
}

}  // namespace landrace
