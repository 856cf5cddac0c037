#include "cli/kb/kb_upkeep.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/flags/settings.h"
#include "cli/kb/kb_report.h"
#include "cli/shell/words.h"
#include "knowledge/edits.h"
#include "knowledge/folder.h"
#include "knowledge/repair.h"
#include "knowledge/runs.h"

namespace landrace {
namespace {

absl::StatusOr<std::filesystem::path> NamedKnowledge(const Flag& flag) {
  if (flag == "" || flag == "none") {
    return absl::InvalidArgumentError(
        fmt::format("--knowledge takes a folder here, not '{}'", *flag));
  }
  return flag ? std::filesystem::absolute(*flag) : DefaultKnowledgeFolder();
}

// Those of --run, if it is given, that the ids begin; or all of that run's.
absl::StatusOr<std::vector<proto::InsightEdit>> ChosenEdits(const Records& records,
                                                            const KbFlags& flags) {
  LR_ASSIGN_OR_RETURN(std::vector<proto::InsightEdit> edits, ReadEdits(records));
  if (flags.run) std::erase_if(edits, [&](const auto& edit) { return edit.run() != *flags.run; });
  if (flags.edits.empty()) return edits;
  std::vector<proto::InsightEdit> chosen;
  for (const std::string& id : flags.edits) {
    const auto named = [&](const proto::InsightEdit& edit) {
      return !id.empty() && fmt::format("{:016x}", edit.id()).starts_with(id);
    };
    const int64_t count = std::count_if(edits.begin(), edits.end(), named);
    if (count != 1) {
      return absl::InvalidArgumentError(
          fmt::format("'{}' names {}; `landrace kb edits` lists their ids. Nothing was changed", id,
                      count == 0 ? "no edit" : "several edits"));
    }
    if (std::none_of(chosen.begin(), chosen.end(), named)) {
      chosen.push_back(*std::find_if(edits.begin(), edits.end(), named));
    }
  }
  return chosen;
}

}  // namespace

absl::StatusOr<std::filesystem::path> CaughtUpFolder(const SearchFlags& flags, bool to_write) {
  const Flag& flag = flags.knowledge;
  LR_ASSIGN_OR_RETURN(std::filesystem::path folder, NamedKnowledge(flag));
  LR_RETURN_IF_ERROR(to_write ? CheckKnowledgeFolder(folder) : CheckKnowledgeIsThere(folder));
  std::error_code ignored;
  if (flag && !to_write && !std::filesystem::exists(folder, ignored)) {
    Tell(fmt::format("note: {} is not there, so it counts as empty", folder.string()));
  }
  const absl::Status status = LearnFromAbandonedRuns(folder, std::chrono::seconds(2));
  if (!status.ok()) Tell("warning: a run's lessons must wait: " + std::string(status.message()));
  // Only now, as a killed run may have begun the base without it.
  if (!flag && !to_write && flags.starter != false) BeginWithStarter(folder);
  return folder;
}

Exit KbEditsCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search));
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const auto edits, ChosenEdits(*records, invocation.kb));
  Print(EditsReport(edits, invocation.report.json));
  return kExitDone;
}

Exit KbRevertCommand(const Invocation& invocation) {
  const KbFlags& flags = invocation.kb;
  if (flags.edits.empty() && !flags.run) {
    return absl::InvalidArgumentError("give the ids of edits, or --run for all of one run's");
  }
  LR_ASSIGN_OR_RETURN(const auto folder, CaughtUpFolder(invocation.search));
  LR_ASSIGN_OR_RETURN(const auto seen, Records::OpenToRead(folder));
  Lessons lessons;
  LR_ASSIGN_OR_RETURN(lessons.edits, ChosenEdits(*seen, flags));
  if (lessons.edits.empty()) {
    return absl::InvalidArgumentError(fmt::format("the run '{}' made no edits", *flags.run));
  }
  for (proto::InsightEdit& edit : lessons.edits) {
    if (IsReverted(edit) == flags.restore) edit = Toggled(edit);
  }
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, std::chrono::minutes(5)));
  LR_RETURN_IF_ERROR(Learn(*records, lessons).status());
  Print(EditsReport(lessons.edits, invocation.report.json));
  return kExitDone;
}

Exit KbRepairCommand(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const auto folder, NamedKnowledge(invocation.search.knowledge));
  LR_RETURN_IF_ERROR(CheckKnowledgeIsThere(folder));
  LR_ASSIGN_OR_RETURN(const RepairedKnowledge repaired, RepairKnowledge(folder));
  Print(KnowledgeRepairReport(repaired, invocation.report.json));
  return kExitDone;
}

}  // namespace landrace
