#include "knowledge/starter.h"

#include <google/protobuf/io/gzip_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "knowledge/exchange_lines.h"
#include "knowledge/learning.h"
#include "knowledge/vector_index.h"
#include "task/source_text.h"

// landrace_embed takes only text.
asm(".pushsection .rodata\n"
    "landrace_starter_begin: .incbin \"" LANDRACE_STARTER_FILE
    "\"\n"
    "landrace_starter_end:\n"
    ".popsection");
extern "C" const char landrace_starter_begin[], landrace_starter_end[];

namespace landrace {
namespace {

std::string StarterText() {
  google::protobuf::io::ArrayInputStream packed(
      landrace_starter_begin, static_cast<int>(landrace_starter_end - landrace_starter_begin));
  google::protobuf::io::GzipInputStream unpacked(&packed);
  std::string text;
  const void* block = nullptr;
  for (int size = 0; unpacked.Next(&block, &size);) {
    text.append(static_cast<const char*>(block), size);
  }
  return text;
}

// A value that is not understood turns it off too, as the pack can be added but not taken out.
bool IsTurnedOff() {
  const char* setting = std::getenv("LANDRACE_STARTER");
  if (setting == nullptr || *setting == '\0') return false;
  return !front::IsAmong(absl::AsciiStrToLower(setting), " on true yes 1 ");
}

bool KnowsNothing(const Records& records) {
  const absl::StatusOr<proto::KnowledgeStats> stats = records.Stats();
  return stats.ok() && stats->searches() + stats->attempts() == 0;
}

}  // namespace

absl::StatusOr<StarterPack> ReadStarterPack() {
  StarterPack pack;
  for (const std::string& line : std::vector<std::string>(absl::StrSplit(StarterText(), '\n'))) {
    if (line.starts_with("# ")) pack.provenance += line.substr(2) + '\n';
    LR_RETURN_IF_ERROR(ReadKnowledgeLine(line, pack.lessons));
  }
  return pack;
}

absl::Status ImportStarterIfNew(const std::filesystem::path& folder,
                                std::chrono::milliseconds patience) {
  if (IsTurnedOff()) return absl::OkStatus();
  // Damage is for those who go on to use the records to report.
  const absl::StatusOr<std::unique_ptr<Records>> seen = Records::OpenToRead(folder);
  if (!seen.ok() || !KnowsNothing(**seen)) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, patience));
  if (!KnowsNothing(*records)) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const StarterPack pack, ReadStarterPack());
  LR_RETURN_IF_ERROR(Learn(*records, pack.lessons).status());
  return OpenWorkloadIndex(*records).status();
}

}  // namespace landrace
