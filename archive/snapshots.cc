#include "archive/snapshots.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace landrace {
namespace {

constexpr const char* kRootKey = "state";
constexpr const char* kWholeSnapshotKey = "snapshot";  // Of format 1.
constexpr uint64_t kEventsBetweenSnapshots = 512;
constexpr size_t kTasksInOneSnapshot = 8;

std::string RecordKey(size_t task) { return fmt::format("state/{:08x}", task); }
std::string PagePrefix(size_t task) { return RecordKey(task) + "/"; }

bool BelongsToTask(const proto::Event& event) {
  return !event.has_settings() && !event.has_task_added() && !event.has_entry();
}

absl::Status BadSnapshot() { return absl::DataLossError("the snapshot is damaged"); }

}  // namespace

void Snapshots::Note(uint64_t number, const proto::Event& event) {
  if (event.has_task_added()) {
    definitions_.push_back(number);
    unsaved_.push_back(0);
  } else if (event.has_settings()) {
    reconfigured_ |= event.settings().archive().SerializeAsString() != root_archive_;
  } else if (BelongsToTask(event) && unsaved_[event.task()] == 0) {
    unsaved_[event.task()] = number;
  }
}

absl::StatusOr<RunState> Snapshots::Restore(const EventLog& log) {
  absl::StatusOr<RunState> state = Load(log);
  if (!state.ok() || !FoldOn(log, *state).ok()) {
    state = RunState();
    return Replay(log);
  }
  size_t candidates = 0;
  for (const TaskState& task : state->tasks()) candidates += task.candidates().size();
  if (candidates > kUnpackedCandidates) return state;
  for (const TaskState& task : state->tasks()) {
    for (int64_t id = 1; id <= task.candidates().size(); ++id) task.Find(id);
  }
  return state;
}

absl::StatusOr<RunState> Snapshots::Replay(const EventLog& log) {
  *this = Snapshots();
  RunState state;
  LR_RETURN_IF_ERROR(FoldOn(log, state));
  return state;
}

absl::Status Snapshots::FoldOn(const EventLog& log, RunState& state) {
  return log.Scan(state.events() + 1, [&](const proto::Event& event) -> absl::Status {
    LR_RETURN_IF_ERROR(state.Apply(event));
    Note(state.events(), event);
    if (state.events() % kEventsBetweenSnapshots == 0) state.Economize();
    return absl::OkStatus();
  });
}

// Gives the number of events that the task's record covers.
absl::StatusOr<uint64_t> Snapshots::LoadTask(const EventLog& log, uint64_t definition,
                                             RunState& state) {
  const size_t index = definitions_.size();
  LR_ASSIGN_OR_RETURN(proto::Event added, log.Get(definition));
  LR_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, log.GetKey(RecordKey(index)));
  proto::TaskRecord record;
  if (!added.has_task_added() || !record.ParseFromString(bytes.value_or(""))) return BadSnapshot();
  Note(definition, added);
  *record.mutable_definition() = std::move(*added.mutable_task_added());
  CandidateTable candidates;
  LR_RETURN_IF_ERROR(log.ScanKeys(PagePrefix(index), [&](std::string_view value) {
    proto::CandidatePage page;
    if (!page.ParseFromArray(value.data(), static_cast<int>(value.size()))) return BadSnapshot();
    return candidates.LoadPage(std::move(page));
  }));
  if (candidates.size() != record.candidate_count()) return BadSnapshot();
  const uint64_t covered = record.events();
  LR_RETURN_IF_ERROR(state.AddTask(std::move(record), std::move(candidates)));
  return covered;
}

absl::StatusOr<RunState> Snapshots::Load(const EventLog& log) {
  LR_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, log.GetKey(kRootKey));
  proto::Snapshot root;
  if (!bytes || !root.ParseFromString(*bytes)) return BadSnapshot();
  LR_ASSIGN_OR_RETURN(RunState state, RunState::Load(root));
  root_events_ = root.events();
  root_archive_ = root.settings().archive().SerializeAsString();
  reconfigured_ = false;
  std::vector<uint64_t> covered;
  for (const uint64_t definition : root.definition_events()) {
    LR_ASSIGN_OR_RETURN(covered.emplace_back(), LoadTask(log, definition, state));
  }
  // Brings each task up to the root.
  uint64_t number = root.replay_from() - 1;
  const absl::Status status =
      log.Scan(root.replay_from(), [&](const proto::Event& event) -> absl::Status {
        if (++number > root.events()) return absl::OutOfRangeError("past the root");
        if (!BelongsToTask(event)) return absl::OkStatus();
        if (static_cast<size_t>(event.task()) >= covered.size()) return BadSnapshot();
        if (number <= covered[event.task()]) return absl::OkStatus();
        Note(number, event);
        return state.tasks_[event.task()].Apply(number, event);
      });
  if (number < root.events() || (!status.ok() && !absl::IsOutOfRange(status))) return BadSnapshot();
  return state;
}

// Those that have waited longest. Records of two kinds of archive must never be on disk together.
std::vector<int> Snapshots::TasksToSave(const RunState& state) const {
  std::vector<int> tasks;
  for (int index = 0; index < std::ssize(state.tasks()); ++index) {
    if (reconfigured_ || unsaved_[index] != 0) tasks.push_back(index);
  }
  if (reconfigured_ || tasks.size() <= kTasksInOneSnapshot) return tasks;
  std::nth_element(tasks.begin(), tasks.begin() + kTasksInOneSnapshot, tasks.end(),
                   [this](int a, int b) { return unsaved_[a] < unsaved_[b]; });
  tasks.resize(kTasksInOneSnapshot);
  return tasks;
}

absl::Status Snapshots::WriteIfDue(RunState& state, EventLog& log) {
  const bool refolded = reconfigured_ && root_events_ > 0;  // Which is slow to do again.
  if (!refolded && state.events() - root_events_ < kEventsBetweenSnapshots) return absl::OkStatus();
  std::map<std::string, std::string> values;
  for (const int index : TasksToSave(state)) {
    TaskState& task = state.tasks_[index];
    proto::TaskRecord record = task.SaveHead();
    record.set_events(state.events());
    values[RecordKey(index)] = record.SerializeAsString();
    for (const proto::CandidatePage& page : task.TakeChangedPages()) {
      values[fmt::format("{}{:08x}", PagePrefix(index), page.number())] = page.SerializeAsString();
    }
    unsaved_[index] = 0;
  }
  proto::Snapshot root = state.SaveRoot();
  root.mutable_definition_events()->Add(definitions_.begin(), definitions_.end());
  root.set_replay_from(state.events() + 1);
  for (const uint64_t first : unsaved_) {
    if (first != 0) root.set_replay_from(std::min(root.replay_from(), first));
  }
  values[kRootKey] = root.SerializeAsString();
  if (root_events_ == 0) values[kWholeSnapshotKey] = "";
  root_events_ = state.events();
  root_archive_ = state.settings().archive().SerializeAsString();
  reconfigured_ = false;
  return log.PutKeys(values);
}

}  // namespace landrace
