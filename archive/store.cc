#include "archive/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "archive/event_log.h"
#include "archive/mirror.h"
#include "archive/snapshots.h"
#include "archive/store_folder.h"
#include "archive/tail.h"

namespace landrace {
namespace {

std::string WantedWord(const proto::Device& wanted) {
  if (!wanted.name().empty()) return wanted.name();
  return wanted.target() == proto::TARGET_CUDA ? "cuda" : "opencl";
}

absl::StatusOr<std::vector<proto::Event>> FirstEvents(const proto::Settings& settings,
                                                      const std::vector<proto::Task>& tasks,
                                                      const std::vector<proto::Event>& more) {
  std::vector<proto::Event> events(1);
  *events[0].mutable_settings() = settings;
  events[0].mutable_settings()->clear_task_files();
  // What Slurm's jobs, `report` and the Python package write beside the tasks' folders.
  std::set<std::string> taken = {kStoreFolder, "slurm", "report.html", "kernels.py"};
  const auto add = [&](int index, const std::string& label) {
    const std::string stem = SafeFolderName(label);
    std::string name = stem;
    for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}-{}", stem, copy);
    proto::TaskAdded* added = events.emplace_back().mutable_task_added();
    *added->mutable_task() = tasks[index];
    added->set_folder(name);
    if (index < settings.task_files_size()) added->set_origin(settings.task_files(index));
    return added;
  };
  for (int index = 0; index < std::ssize(tasks); ++index) {
    const proto::Task& task = tasks[index];
    if (!proto::Task().ParseFromString(task.SerializeAsString())) {
      return absl::InvalidArgumentError("a task's name or notes are not valid UTF-8");
    }
    if (settings.targets().empty()) add(index, task.name());
    for (const proto::Device& wanted : settings.targets()) {
      const std::string name =
          settings.targets().size() == 1 ? task.name() : task.name() + "-" + WantedWord(wanted);
      *add(index, name)->mutable_wanted() = wanted;
    }
  }
  events.insert(events.end(), more.begin(), more.end());
  RunState trial;
  for (const proto::Event& event : events) LR_RETURN_IF_ERROR(trial.Apply(event));
  return events;
}

// Builds a store beside its place in a vacant folder, and renames it.
absl::StatusOr<std::unique_ptr<FolderLock>> BuildStore(
    const std::filesystem::path& folder, const std::function<absl::Status(EventLog&)>& fill) {
  LR_RETURN_IF_ERROR(Store::CheckVacant(folder));
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    return absl::InvalidArgumentError(
        fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  }
  LR_ASSIGN_OR_RETURN(auto lock, FolderLock::Take(folder));
  LR_RETURN_IF_ERROR(Store::CheckVacant(folder));  // Another run may have come before the lock.
  const std::filesystem::path draft = folder / ".store-draft";
  std::filesystem::remove_all(draft, error);
  absl::Status built = [&]() -> absl::Status {
    LR_RETURN_IF_ERROR(WriteStoreFormat(draft));
    LR_ASSIGN_OR_RETURN(const auto log, EventLog::Open(draft, EventLog::Access::kCreate));
    LR_RETURN_IF_ERROR(fill(*log));
    LR_RETURN_IF_ERROR(log->Sync());
    LR_ASSIGN_OR_RETURN(const uint64_t last, log->Last());
    return Watermark(draft).Raise(last);
  }();
  if (!built.ok()) {
    std::filesystem::remove_all(draft, error);
    return built;
  }
  std::filesystem::rename(draft, folder / kStoreFolder, error);
  if (error) return WriteFailure(folder / kStoreFolder, error.message());
  SyncFolder(folder);
  return lock;
}

// Each read sees at least what the one before it promised, whatever a writer does.
absl::StatusOr<std::unique_ptr<EventLog>> OpenLogToRead(const std::filesystem::path& store) {
  const uint64_t committed = Watermark::Read(store);
  LogTail tail = ReadTail(store);
  const std::vector<std::string> files = DatabaseFiles(store);
  LR_ASSIGN_OR_RETURN(auto log, EventLog::Open(store, EventLog::Access::kRead));
  LR_RETURN_IF_ERROR(log->Extend(std::move(tail)));
  LR_RETURN_IF_ERROR(Watermark::Check(store, committed, *log));
  // Format 1 has no watermark to guard its end.
  LR_RETURN_IF_ERROR(log->CheckForgottenTables(files, !HasCurrentFormat(store)));
  return log;
}

absl::StatusOr<std::unique_ptr<EventLog>> OpenLogInPlace(const std::filesystem::path& store) {
  // A reader looks first, as RocksDB deletes the files that a damaged MANIFEST does not name.
  LR_RETURN_IF_ERROR(OpenLogToRead(store).status());
  LR_ASSIGN_OR_RETURN(auto log, EventLog::Open(store, EventLog::Access::kWrite));
  LR_RETURN_IF_ERROR(Mirror::TakeOver(store, *log));
  return log;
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

Store::Store() = default;
Store::~Store() = default;

absl::StatusOr<std::unique_ptr<Store>> Store::Create(const std::filesystem::path& folder,
                                                     const proto::Settings& settings,
                                                     const std::vector<proto::Task>& tasks,
                                                     const StateDir& state_dir,
                                                     const std::vector<proto::Event>& more) {
  LR_ASSIGN_OR_RETURN(const std::vector<proto::Event> events, FirstEvents(settings, tasks, more));
  const auto fill = [&](EventLog& log) {
    absl::Status status;
    for (size_t i = 0; i < events.size() && status.ok(); ++i) {
      status = log.Put(i + 1, events[i].SerializeAsString());
    }
    return status;
  };
  LR_ASSIGN_OR_RETURN(auto lock, BuildStore(folder, fill));
  return OpenLocked(folder, std::move(lock), state_dir);
}

absl::StatusOr<std::unique_ptr<Store>> Store::CreateFrom(const std::filesystem::path& folder,
                                                         const EventSource& next) {
  const auto fill = [&](EventLog& log) -> absl::Status {
    for (uint64_t number = 1;; ++number) {
      LR_ASSIGN_OR_RETURN(const std::optional<proto::Event> event, next());
      if (!event) return absl::OkStatus();
      LR_RETURN_IF_ERROR(log.Put(number, event->SerializeAsString()));
    }
  };
  LR_ASSIGN_OR_RETURN(auto lock, BuildStore(folder, fill));
  return OpenLocked(folder, std::move(lock), {});
}

absl::StatusOr<std::unique_ptr<Store>> Store::OpenToWrite(const std::filesystem::path& folder,
                                                          const StateDir& state_dir) {
  LR_RETURN_IF_ERROR(CheckStoreFormat(folder));
  LR_ASSIGN_OR_RETURN(auto lock, FolderLock::Take(folder));
  return OpenLocked(folder, std::move(lock), state_dir);
}

absl::StatusOr<std::unique_ptr<Store>> Store::OpenToRead(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(CheckStoreFormat(folder));
  const auto open = [&]() -> absl::StatusOr<std::unique_ptr<Store>> {
    auto store = std::make_unique<Store>();
    store->folder_ = folder;
    store->write_status_ = absl::FailedPreconditionError("the run was opened only to be read");
    LR_ASSIGN_OR_RETURN(store->log_, OpenLogToRead(folder / kStoreFolder));
    LR_RETURN_IF_ERROR(store->Fold());
    return store;
  };
  // A writer may replace a file between the reader's listing it and opening it.
  absl::StatusOr<std::unique_ptr<Store>> store = open();
  for (int retry = 0; retry < 5 && !store.ok(); ++retry) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    store = open();
  }
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> Store::OpenLocked(const std::filesystem::path& folder,
                                                         std::unique_ptr<FolderLock> lock,
                                                         const StateDir& state_dir) {
  auto store = std::make_unique<Store>();
  store->folder_ = folder;
  store->lock_ = std::move(lock);
  store->watermark_ = std::make_unique<Watermark>(folder / kStoreFolder);
  if (state_dir.folder.empty()) {
    LR_ASSIGN_OR_RETURN(store->log_, OpenLogInPlace(folder / kStoreFolder));
  } else {
    LR_ASSIGN_OR_RETURN(store->mirror_, Mirror::Open(folder / kStoreFolder, state_dir));
    store->log_ = store->mirror_->log();
  }
  LR_RETURN_IF_ERROR(store->Fold());
  return store;
}

absl::Status Store::Fold() {
  snapshots_ = std::make_unique<Snapshots>();
  LR_ASSIGN_OR_RETURN(state_, snapshots_->Restore(*log_));
  committed_ = state_.events();
  return absl::OkStatus();
}

absl::Status Store::Append(const proto::Event& event) {
  LR_RETURN_IF_ERROR(write_status_);
  if (!format_is_current_) LR_RETURN_IF_ERROR(WriteStoreFormat(folder_ / kStoreFolder));
  format_is_current_ = true;
  // The fold goes first, so that the log never holds an event that would stop a replay.
  LR_RETURN_IF_ERROR(state_.Apply(event));
  snapshots_->Note(state_.events(), event);
  const std::string bytes = event.SerializeAsString();
  write_status_ = log_->Put(state_.events(), bytes);
  if (mirror_ != nullptr) mirror_->Append(bytes);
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
  if (lock_ == nullptr) return absl::OkStatus();
  if (!write_status_.ok() || committed_ == state_.events()) return write_status_;
  committed_ = state_.events();
  state_.Economize();
  write_status_ = snapshots_->WriteIfDue(state_, *log_);
  if (write_status_.ok()) write_status_ = mirror_ != nullptr ? mirror_->Commit() : log_->Sync();
  if (write_status_.ok()) write_status_ = watermark_->Raise(committed_);
  return write_status_;
}

absl::StatusOr<proto::Event> Store::EventAt(uint64_t number) const { return log_->Get(number); }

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

absl::Status Store::Scan(uint64_t first,
                         const std::function<absl::Status(const proto::Event&)>& visit) const {
  return log_->Scan(first, visit);
}

absl::Status Store::BackUp(const std::filesystem::path& folder) const {
  return BuildStore(folder, [this](EventLog& copy) { return log_->CopyTo(copy); }).status();
}

absl::StatusOr<RunState> Store::Replay() const { return Snapshots().Replay(*log_); }

std::filesystem::path Store::BestFile(const TaskState& task) const {
  const bool cuda = task.binding().device().target() == proto::TARGET_CUDA;
  // A store may come from someone else, so its folder names are not taken on trust.
  const std::string& name = task.definition().folder();
  const bool plain = !name.starts_with('.') && name.find('/') == std::string::npos;
  return folder_ / (plain ? name : SafeFolderName(name)) / (cuda ? "best.cu" : "best.cl");
}

}  // namespace landrace
