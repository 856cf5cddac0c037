#include "knowledge/runs.h"

#include <fmt/format.h>

#include <algorithm>

#include "knowledge/folder.h"
#include "knowledge/kept_prompts.h"
#include "knowledge/learning.h"
#include "knowledge/reflection.h"
#include "task/task_proto.h"

namespace landrace {

namespace {

SearchLog LogOfTask(const Store& store, const std::string& run_id, int index, const Task& task,
                    const TaskState& state, const GivesUp& gives_up) {
  std::error_code ignored;
  const std::filesystem::path place = std::filesystem::canonical(store.folder(), ignored);
  return {run_id, fmt::format("{} {}", place.string(), index), task, state,
          [&store, gives_up](const proto::Candidate& candidate) -> absl::StatusOr<proto::Proposal> {
            if (gives_up && gives_up())
              return absl::CancelledError("there was no time to write it all");
            return store.ProposalOf(candidate);
          }};
}

}  // namespace

absl::Status LearnFromTask(Records& records, const Store& store, const std::string& run_id,
                           int index, const TaskState& state, const GivesUp& gives_up) {
  if (state.evaluations() == 0) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(state.definition().task()));
  return LearnFrom(records, LogOfTask(store, run_id, index, task, state, gives_up));
}

absl::StatusOr<Lessons> LessonsOfTask(const Store& store, const std::string& run_id, int index,
                                      const TaskState& state) {
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(state.definition().task()));
  return LessonsOf(LogOfTask(store, run_id, index, task, state, nullptr));
}

absl::StatusOr<Lessons> JournalLessons::TakeNew(const Store& store) {
  const RunState& run = store.state();
  Lessons lessons;
  const std::vector<uint64_t>& reflections = run.Journal(kReflectionJournal);
  for (; reflections_ < reflections.size(); ++reflections_) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, store.EntryAt(reflections[reflections_]));
    proto::ReflectionEntry entry;
    entry.ParseFromString(bytes);
    lessons.edits.insert(lessons.edits.end(), entry.edits().begin(), entry.edits().end());
  }
  const size_t entries = run.Journal(kPromptJournal).size();
  if (entries == prompt_entries_) return lessons;
  const auto bound = std::find_if(run.tasks().begin(), run.tasks().end(),
                                  [](const TaskState& task) { return task.bound(); });
  if (bound == run.tasks().end()) return lessons;
  LR_RETURN_IF_ERROR(pool_.CatchUp(store));
  prompt_entries_ = entries;
  lessons.prompts =
      PromptsToKeep(pool_.prompts(), run.settings().run_id(), ModelOf(bound->binding().device()));
  return lessons;
}

absl::Status LearnFromAbandonedRuns(const std::filesystem::path& folder,
                                    std::chrono::milliseconds patience, const GivesUp& gives_up) {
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
        learned.Update(LearnFromTask(*records, **store, run.settings().run_id(), index,
                                     run.tasks()[index], gives_up));
      }
      const absl::StatusOr<Lessons> more = JournalLessons().TakeNew(**store);
      learned.Update(more.ok() ? Learn(*records, *more).status() : more.status());
    }
    if (absl::IsCancelled(learned)) return learned;
    if (learned.ok() || note.IsOld()) note.Withdraw();
    status.Update(learned);
  }
  return status;
}

}  // namespace landrace
