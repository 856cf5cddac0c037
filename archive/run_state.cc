#include "archive/run_state.h"

#include <fmt/format.h>

#include <utility>

#include "archive/comparisons.h"

namespace landrace {
namespace {

// Raise it whenever the same log would fold into another state.
constexpr int kFoldVersion = 4;

}  // namespace

absl::StatusOr<RunState> RunState::Load(proto::Snapshot snapshot) {
  if (snapshot.fold_version() != kFoldVersion) {
    return absl::FailedPreconditionError("the snapshot is from another version");
  }
  RunState state;
  state.events_ = snapshot.events();
  state.settings_ = snapshot.settings();
  for (proto::TaskRecord& record : *snapshot.mutable_tasks()) {
    LR_RETURN_IF_ERROR(state.AddTask(std::move(record)));
  }
  for (const proto::JournalRecord& journal : snapshot.journals()) {
    state.journals_[journal.name()].assign(journal.events().begin(), journal.events().end());
  }
  return state;
}

proto::Snapshot RunState::SaveRoot() const {
  proto::Snapshot snapshot;
  snapshot.set_fold_version(kFoldVersion);
  snapshot.set_events(events_);
  *snapshot.mutable_settings() = settings_;
  for (const auto& [name, events] : journals_) {
    proto::JournalRecord& journal = *snapshot.add_journals();
    journal.set_name(name);
    journal.mutable_events()->Add(events.begin(), events.end());
  }
  return snapshot;
}

proto::Snapshot RunState::Save() const {
  proto::Snapshot snapshot = SaveRoot();
  for (const TaskState& task : tasks_) *snapshot.add_tasks() = task.Save();
  return snapshot;
}

void RunState::Economize() {
  const auto unpacked = [this] {
    size_t count = 0;
    for (const TaskState& task : tasks_) count += task.candidates().unpacked();
    return count;
  };
  if (unpacked() <= kept_unpacked_ + kUnpackedCandidates) return;
  for (TaskState& task : tasks_) task.Pack();
  kept_unpacked_ = unpacked();
}

const std::vector<uint64_t>& RunState::Journal(const std::string& name) const {
  static const std::vector<uint64_t> none;
  const auto found = journals_.find(name);
  return found == journals_.end() ? none : found->second;
}

absl::Status RunState::Apply(const proto::Event& event) {
  if (event.has_settings()) {
    LR_RETURN_IF_ERROR(ChangeSettings(event.settings()));
  } else if (event.has_task_added()) {
    proto::TaskRecord record;
    *record.mutable_definition() = event.task_added();
    LR_RETURN_IF_ERROR(AddTask(std::move(record)));
  } else if (event.has_entry()) {
    if (!event.entry().journal().empty()) journals_[event.entry().journal()].push_back(events_ + 1);
  } else if (event.task() < 0 || event.task() >= static_cast<int>(tasks_.size())) {
    return absl::DataLossError(fmt::format("there is no task {}", event.task()));
  } else {
    LR_RETURN_IF_ERROR(tasks_[event.task()].Apply(events_ + 1, event));
    if (event.has_peers())
      journals_[ComparisonJournal(tasks_[event.task()])].push_back(events_ + 1);
  }
  ++events_;
  return absl::OkStatus();
}

absl::Status RunState::ChangeSettings(const proto::Settings& settings) {
  LR_RETURN_IF_ERROR(Archive::Create(settings.archive()).status());
  if (settings.archive().SerializeAsString() != settings_.archive().SerializeAsString()) {
    for (TaskState& task : tasks_) LR_RETURN_IF_ERROR(task.Reconfigure(settings.archive()));
  }
  settings_ = settings;
  return absl::OkStatus();
}

absl::Status RunState::AddTask(proto::TaskRecord record, CandidateTable candidates) {
  LR_ASSIGN_OR_RETURN(TaskState task, TaskState::Load(settings_.archive(), std::move(record),
                                                      std::move(candidates)));
  tasks_.push_back(std::move(task));
  return absl::OkStatus();
}

}  // namespace landrace
