#include "knowledge/repair.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "knowledge/folder.h"

namespace landrace {
namespace {

template <typename Record>
void KeepIfWhole(std::string_view bytes, std::vector<Record>& list) {
  if (!list.emplace_back().ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    list.pop_back();
  }
}

// All else is derived from these, and their revisions say which of two copies holds.
Lessons SalvagedLessons(const std::filesystem::path& folder) {
  Lessons lessons;
  Records::Salvage(folder, [&](std::string_view key, std::string_view value) {
    const auto shelf = static_cast<Shelf>(key.empty() ? 0 : key[0]);
    if (shelf == Shelf::kAttempts) KeepIfWhole(value, lessons.attempts);
    if (shelf == Shelf::kSearches) KeepIfWhole(value, lessons.searches);
    if (shelf == Shelf::kPrompts) KeepIfWhole(value, lessons.prompts);
    if (shelf == Shelf::kEdits) KeepIfWhole(value, lessons.edits);
    return absl::OkStatus();
  });
  return lessons;
}

}  // namespace

absl::StatusOr<RepairedKnowledge> RepairKnowledge(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::exists(folder / "db", error)) {
    return absl::InvalidArgumentError(fmt::format("{} has no records to repair", folder.string()));
  }
  LR_RETURN_IF_ERROR(MakeKnowledgeFolder(folder));
  LR_ASSIGN_OR_RETURN(const auto lock, LockKnowledge(folder, std::chrono::minutes(5)));
  std::filesystem::path aside;
  for (int number = 1; aside.empty() || std::filesystem::exists(aside, error); ++number) {
    aside = folder / fmt::format("before-repair-{}", number);
  }
  RepairedKnowledge repaired{.old_records = aside};
  {
    LR_ASSIGN_OR_RETURN(const auto fresh, Records::OpenToWrite(aside, {}));
    LR_ASSIGN_OR_RETURN(repaired.saved, Learn(*fresh, SalvagedLessons(folder)));
  }
  if (renameat2(AT_FDCWD, (aside / "db").c_str(), AT_FDCWD, (folder / "db").c_str(),
                RENAME_EXCHANGE) != 0) {
    return absl::UnavailableError(
        fmt::format("cannot put the repaired records in place ({}); they are the knowledge base {}",
                    std::strerror(errno), aside.string()));
  }
  SyncFolder(folder);
  return repaired;
}

}  // namespace landrace
