#include "knowledge/runs.h"

#include <fmt/format.h>

#include "knowledge/folder.h"
#include "knowledge/learning.h"
#include "task/task_proto.h"

namespace landrace {

absl::Status LearnFromTask(Records& records, const Store& store, const std::string& run_id,
                           int index, const TaskState& state) {
  if (state.evaluations() == 0) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(state.definition().task()));
  std::error_code ignored;
  const std::filesystem::path place = std::filesystem::canonical(store.folder(), ignored);
  return LearnFrom(
      records, {run_id, fmt::format("{} {}", place.string(), index), task, state,
                [&](const proto::Candidate& candidate) { return store.ProposalOf(candidate); }});
}

absl::Status LearnFromAbandonedRuns(const std::filesystem::path& folder,
                                    std::chrono::milliseconds patience) {
  LR_RETURN_IF_ERROR(CheckKnowledgeFolder(folder));
  absl::Status status;
  for (const RunNote& note : RunNote::ClaimAbandoned(folder)) {
    const absl::StatusOr<std::unique_ptr<Store>> store = Store::OpenToRead(note.run());
    if (!store.ok()) {
      if (note.IsOld()) note.Withdraw();
      continue;
    }
    const RunState& run = (*store)->state();
    absl::Status learned;
    // The folder may hold another run by now, which is to be kept out of any knowledge base.
    if (!run.settings().knowledge().empty()) {
      LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, patience));
      for (int index = 0; index < std::ssize(run.tasks()); ++index) {
        learned.Update(
            LearnFromTask(*records, **store, run.settings().run_id(), index, run.tasks()[index]));
      }
    }
    if (learned.ok() || note.IsOld()) note.Withdraw();
    status.Update(learned);
  }
  return status;
}

}  // namespace landrace
