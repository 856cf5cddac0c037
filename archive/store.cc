#include "archive/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <set>
#include <sstream>
#include <thread>
#include <utility>

namespace landrace {
namespace {

constexpr int kStoreFormat = 1;
constexpr const char* kStoreFolder = "store";
constexpr const char* kDraftFolder = ".store-draft";
constexpr const char* kFormatFile = "FORMAT";

// The version is a plain file, as merely opening RocksDB to write would change a newer store.
absl::Status CheckFormat(const std::filesystem::path& folder) {
  const std::optional<std::string> text = FileContents(folder / kStoreFolder / kFormatFile);
  if (!text) {
    return absl::InvalidArgumentError(
        fmt::format("{} holds no run; give the --out folder of `landrace run`", folder.string()));
  }
  std::string product;
  int version = 0;
  std::istringstream(*text) >> product >> version;
  if (product != "landrace" || version < 1) {
    return absl::InvalidArgumentError(
        fmt::format("{} is damaged", (folder / kStoreFolder / kFormatFile).string()));
  }
  if (version > kStoreFormat) {
    return absl::InvalidArgumentError(
        fmt::format("{} has store format {}, and this landrace reads format {}; use a newer one",
                    folder.string(), version, kStoreFormat));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<proto::Event>> FirstEvents(const proto::Settings& settings,
                                                      const std::vector<proto::Task>& tasks) {
  std::vector<proto::Event> events(1);
  *events[0].mutable_settings() = settings;
  std::set<std::string> taken = {kStoreFolder};
  for (const proto::Task& task : tasks) {
    if (!proto::Task().ParseFromString(task.SerializeAsString())) {
      return absl::InvalidArgumentError("a task's name or notes are not valid UTF-8");
    }
    const std::string stem = SafeFolderName(task.name());
    std::string name = stem;
    for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}-{}", stem, copy);
    proto::TaskAdded& added = *events.emplace_back().mutable_task_added();
    *added.mutable_task() = task;
    added.set_folder(name);
  }
  RunState trial;
  for (const proto::Event& event : events) LR_RETURN_IF_ERROR(trial.Apply(event));
  return events;
}

absl::Status WriteDraft(const std::filesystem::path& draft,
                        const std::vector<proto::Event>& events) {
  std::error_code ignored;
  std::filesystem::remove_all(draft, ignored);
  LR_RETURN_IF_ERROR(
      WriteAtomically(draft / kFormatFile, fmt::format("landrace {}\n", kStoreFormat)));
  LR_ASSIGN_OR_RETURN(const auto log, EventLog::Open(draft, EventLog::Access::kCreate));
  for (size_t i = 0; i < events.size(); ++i) LR_RETURN_IF_ERROR(log->Put(i + 1, events[i]));
  return log->Sync();
}

// The inputs' data can be a gigabyte, and the log has it already.
proto::Snapshot WithoutData(proto::Snapshot snapshot) {
  for (proto::TaskRecord& task : *snapshot.mutable_tasks()) {
    for (proto::TaskInput& input : *task.mutable_definition()->mutable_task()->mutable_inputs()) {
      if (input.has_data()) input.set_data("");
    }
  }
  return snapshot;
}

absl::StatusOr<RunState> LoadWithData(const EventLog& log, proto::Snapshot snapshot) {
  uint64_t number = 0;
  for (proto::TaskRecord& task : *snapshot.mutable_tasks()) {
    proto::Event event;
    while (!event.has_task_added()) {
      LR_ASSIGN_OR_RETURN(event, log.Get(++number));
    }
    *task.mutable_definition() = std::move(*event.mutable_task_added());
  }
  return RunState::Load(std::move(snapshot));
}

absl::StatusOr<RunState> FoldRest(const EventLog& log, RunState state) {
  LR_RETURN_IF_ERROR(
      log.Scan(state.events() + 1, [&](const proto::Event& event) { return state.Apply(event); }));
  if (state.events() == 0) return absl::DataLossError("the run's log is empty");
  return state;
}

}  // namespace

std::string SafeFolderName(const std::string& name) {
  constexpr size_t kLongest = 100;
  std::string safe;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    const bool continues_character = (byte & 0xc0) == 0x80;
    if (safe.size() >= kLongest && !continues_character) break;
    const bool inner = !safe.empty() && (c == '-' || c == '.');
    safe += std::isalnum(byte) != 0 || byte >= 0x80 || inner ? c : '_';
  }
  return safe.empty() ? "task" : safe;
}

absl::Status Store::CheckVacant(const std::filesystem::path& folder) {
  std::error_code ignored;
  if (std::filesystem::exists(folder, ignored) && !std::filesystem::is_directory(folder, ignored)) {
    return absl::InvalidArgumentError(fmt::format("{} is not a folder", folder.string()));
  }
  if (std::filesystem::exists(folder / kStoreFolder / kFormatFile, ignored)) {
    return absl::InvalidArgumentError(fmt::format(
        "{0} already holds a run; continue it with `landrace resume {0}`, or give another --out",
        folder.string()));
  }
  if (std::filesystem::exists(folder / kStoreFolder, ignored)) {
    return absl::InvalidArgumentError(fmt::format("{} is in the way of a run; give another --out",
                                                  (folder / kStoreFolder).string()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Store>> Store::Create(const std::filesystem::path& folder,
                                                     const proto::Settings& settings,
                                                     const std::vector<proto::Task>& tasks) {
  LR_ASSIGN_OR_RETURN(const std::vector<proto::Event> events, FirstEvents(settings, tasks));
  LR_RETURN_IF_ERROR(CheckVacant(folder));
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return absl::InvalidArgumentError(
        fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  }
  LR_ASSIGN_OR_RETURN(auto lock, FolderLock::Take(folder));
  LR_RETURN_IF_ERROR(CheckVacant(folder));  // Another run may have come before the lock.
  LR_RETURN_IF_ERROR(WriteDraft(folder / kDraftFolder, events));
  std::filesystem::rename(folder / kDraftFolder, folder / kStoreFolder, error);
  if (error) {
    return absl::UnavailableError(
        fmt::format("cannot make a store in {}: {}", folder.string(), error.message()));
  }
  SyncFolder(folder);
  return Open(folder, std::move(lock));
}

absl::StatusOr<std::unique_ptr<Store>> Store::OpenToWrite(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(CheckFormat(folder));
  LR_ASSIGN_OR_RETURN(auto lock, FolderLock::Take(folder));
  return Open(folder, std::move(lock));
}

absl::StatusOr<std::unique_ptr<Store>> Store::OpenToRead(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(CheckFormat(folder));
  // A writer may replace a file between the reader's listing it and opening it.
  absl::StatusOr<std::unique_ptr<Store>> store = Open(folder, nullptr);
  for (int retry = 0; retry < 5 && !store.ok(); ++retry) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    store = Open(folder, nullptr);
  }
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& folder,
                                                   std::unique_ptr<FolderLock> lock) {
  auto store = std::make_unique<Store>();
  store->folder_ = folder;
  store->lock_ = std::move(lock);
  const auto access = store->lock_ ? EventLog::Access::kWrite : EventLog::Access::kRead;
  LR_ASSIGN_OR_RETURN(store->log_, EventLog::Open(folder / kStoreFolder, access));
  RunState start;
  if (std::optional<proto::Snapshot> snapshot = store->log_->GetSnapshot()) {
    start = LoadWithData(*store->log_, *std::move(snapshot)).value_or(RunState());
  }
  store->snapshot_events_ = start.events();
  LR_ASSIGN_OR_RETURN(store->state_, FoldRest(*store->log_, std::move(start)));
  store->committed_ = store->state_.events();
  return store;
}

absl::Status Store::Append(const proto::Event& event) {
  LR_RETURN_IF_ERROR(write_status_);
  // The fold goes first, so that the log never holds an event that would stop a replay.
  LR_RETURN_IF_ERROR(state_.Apply(event));
  write_status_ = log_->Put(state_.events(), event);
  return write_status_;
}

absl::StatusOr<uint64_t> Store::AppendEntry(const std::string& journal, std::string content) {
  proto::Event event;
  event.mutable_entry()->set_journal(journal);
  event.mutable_entry()->set_content(std::move(content));
  LR_RETURN_IF_ERROR(Append(event));
  return state_.events();
}

absl::Status Store::Commit() {
  if (!write_status_.ok() || committed_ == state_.events()) return write_status_;
  committed_ = state_.events();
  // The gaps grow with the log, so all snapshots together cost a few times the last one.
  if (committed_ - snapshot_events_ >= std::max<uint64_t>(256, snapshot_events_ / 4)) {
    snapshot_events_ = committed_;
    write_status_ = log_->PutSnapshot(WithoutData(state_.Save()));
  }
  write_status_.Update(log_->Sync());
  return write_status_;
}

absl::StatusOr<proto::Proposal> Store::ProposalOf(const proto::Candidate& candidate) const {
  LR_ASSIGN_OR_RETURN(proto::Event event, log_->Get(candidate.proposal_event()));
  return std::move(*event.mutable_proposal());
}

absl::StatusOr<proto::Result> Store::ResultAt(uint64_t event) const {
  LR_ASSIGN_OR_RETURN(const proto::Event logged, log_->Get(event));
  if (logged.has_peers()) return logged.peers().result();
  if (logged.has_counters()) return logged.counters().result();
  return logged.has_result() ? logged.result().result() : logged.remeasurement().result();
}

absl::StatusOr<std::string> Store::EntryAt(uint64_t event) const {
  LR_ASSIGN_OR_RETURN(proto::Event logged, log_->Get(event));
  if (!logged.has_entry()) return absl::DataLossError(fmt::format("event {} is no entry", event));
  return std::move(*logged.mutable_entry()->mutable_content());
}

absl::StatusOr<RunState> Store::Replay() const { return FoldRest(*log_, RunState()); }

std::filesystem::path Store::BestFile(const TaskState& task) const {
  const bool cuda = task.binding().device().target() == proto::TARGET_CUDA;
  // A store may come from someone else, so its folder names are not taken on trust.
  const std::string& name = task.definition().folder();
  const bool plain = !name.starts_with('.') && name.find('/') == std::string::npos;
  return folder_ / (plain ? name : SafeFolderName(name)) / (cuda ? "best.cu" : "best.cl");
}

}  // namespace landrace
