#include "archive/store.h"

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "archive/draw.h"
#include "archive/event_log.h"
#include "tests/archive/made_up_runs.h"

namespace landrace {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

std::string Bytes(const RunState& state) { return state.Save().SerializeAsString(); }

std::string MessageOf(const absl::Status& status) { return std::string(status.message()); }

std::map<fs::path, std::optional<std::string>> AllFiles(const fs::path& folder) {
  std::map<fs::path, std::optional<std::string>> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    files[entry.path()] = entry.is_regular_file() ? FileContents(entry.path()) : std::nullopt;
  }
  return files;
}

// Any event that could come next: results arrive out of order, and some are overturned.
proto::Event RandomEvent(const TaskState& task, Rng& rng) {
  const int count = task.candidates().size();
  if (task.unanswered().size() < 3 || DrawChance(0.3, rng)) {
    return ProposalEvent(count + 1, DrawBelow(count + 1, rng), DrawBelow(3, rng));
  }
  proto::Result result = MadeUpResult(1 + DrawBelow(1000, rng) / 100.0, DrawBelow(4, rng), 0.01);
  result.mutable_features()->set_shared_bytes(DrawBelow(3000, rng));
  result.mutable_features()->set_binary_hash(DrawBelow(300, rng));
  if (DrawChance(0.2, rng)) result.set_verdict(static_cast<proto::Verdict>(2 + DrawBelow(5, rng)));
  if (task.Leader() != nullptr && DrawChance(0.1, rng)) {
    return ResultEvent(task.Leader()->id(), result, /*again=*/true);
  }
  const int waiting = DrawBelow(task.unanswered().size(), rng);
  return ResultEvent(*std::next(task.unanswered().begin(), waiting), result);
}

class StoreTest : public testing::Test {
 protected:
  std::unique_ptr<Store> NewStore() {
    proto::Settings settings;
    settings.mutable_archive()->set_selection(proto::SELECTION_ISLANDS);
    settings.mutable_archive()->set_islands(3);
    settings.mutable_archive()->set_migration_interval(7);
    auto store = Store::Create(folder_, settings, {proto::Task()}).value();
    EXPECT_TRUE(store->Append(BindingEvent()).ok());
    return store;
  }

  void Grow(Store& store, int events) {
    for (int i = 1; i <= events; ++i) {
      ASSERT_EQ(store.Append(RandomEvent(store.state().tasks()[0], rng_)), absl::OkStatus());
      if (i % 50 == 0 || i == events) {
        ASSERT_EQ(store.Commit(), absl::OkStatus());
      }
    }
  }

  std::unique_ptr<EventLog> RawLog() {
    return EventLog::Open(folder_ / "store", EventLog::Access::kWrite).value();
  }

  proto::Snapshot SnapshotRoot() {
    const auto log = EventLog::Open(folder_ / "store", EventLog::Access::kRead).value();
    proto::Snapshot root;
    EXPECT_TRUE(root.ParseFromString(log->GetKey("state").value().value_or("none")));
    return root;
  }

  fs::path CopyOfRun(const std::string& name) {
    fs::copy(folder_, root_->path() / name, fs::copy_options::recursive);
    return root_->path() / name;
  }

  std::unique_ptr<PrivateFolder> root_ = PrivateFolder::Create().value();
  fs::path folder_ = root_->path() / "a run";
  Rng rng_{5};
};

TEST_F(StoreTest, GivesOneStateLiveReplayedAndFromASnapshotWithItsTail) {
  std::unique_ptr<Store> store = NewStore();
  RunState never_closed = store->state();
  for (int round = 0; round < 4; ++round) {
    for (int i = 0; i < 333; ++i) {
      const proto::Event event = RandomEvent(never_closed.tasks()[0], rng_);
      ASSERT_TRUE(never_closed.Apply(event).ok());
      ASSERT_TRUE(store->Append(event).ok());
      if (i % 100 == 0) {
        ASSERT_TRUE(store->Commit().ok());
      }
    }
    store.reset();
    store = Store::OpenToWrite(folder_).value();
    ASSERT_TRUE(Bytes(store->state()) == Bytes(never_closed));
    ASSERT_TRUE(Bytes(store->Replay().value()) == Bytes(never_closed));
  }
  EXPECT_GT(SnapshotRoot().events(), 512);
  EXPECT_LT(SnapshotRoot().events(), never_closed.events());
}

TEST_F(StoreTest, RestoresTasksThatWereSavedAtDifferentTimesWithoutTheirEarlyEvents) {
  constexpr int kTasks = 30;
  auto store = Store::Create(folder_, {}, std::vector<proto::Task>(kTasks)).value();
  for (int step = 0; step < 3500; ++step) {
    const int task = step < kTasks ? step : DrawBelow(kTasks, rng_);
    proto::Event event =
        step < kTasks ? BindingEvent() : RandomEvent(store->state().tasks()[task], rng_);
    event.set_task(task);
    if (step == 1200) event.mutable_settings()->mutable_archive()->add_axes("work");
    ASSERT_EQ(store->Append(event), absl::OkStatus());
    ASSERT_TRUE(step % 40 != 0 || store->Commit().ok());
    if (step % 900 != 899) continue;
    store.reset();
    store = Store::OpenToWrite(folder_).value();
  }
  const std::string expected = Bytes(store->Replay().value());
  EXPECT_TRUE(Bytes(store->state()) == expected);
  store.reset();
  EXPECT_LT(SnapshotRoot().replay_from(), SnapshotRoot().events());
  ASSERT_TRUE(RawLog()->Put(100, "no event").ok());  // So that a replay cannot stand in.
  EXPECT_TRUE(Bytes(Store::OpenToRead(folder_).value()->state()) == expected);
}

TEST_F(StoreTest, FoldsAlikeWhetherOrNotItsCandidatesArePacked) {
  MadeUpRun run;
  TaskState packed = run.task();
  for (int step = 0; step < 1500; ++step) {
    const proto::Event event = RandomEvent(run.task(), rng_);
    run.Apply(event);
    ASSERT_EQ(packed.Apply(run.state.events(), event), absl::OkStatus());
    const proto::Candidate* leader = packed.Leader();
    if (step % 7 == 0) packed.Pack();
    ASSERT_EQ(packed.Leader(), leader);
  }
  packed.Pack();
  EXPECT_LT(packed.candidates().unpacked(), packed.candidates().size() / 2);
  EXPECT_TRUE(packed.Save().SerializeAsString() == run.task().Save().SerializeAsString());
}

TEST_F(StoreTest, PassesOverASnapshotThatIsDamagedOrFromAnotherFold) {
  Grow(*NewStore(), 700);
  const std::string expected = Bytes(Store::OpenToRead(folder_).value()->state());
  proto::Snapshot other = SnapshotRoot();
  other.set_fold_version(999);
  other.clear_definition_events();
  for (const auto& [key, value] : std::vector<std::pair<std::string, std::string>>{
           {"state/00000000/00000001", ""}, {"state", other.SerializeAsString()}}) {
    ASSERT_TRUE(RawLog()->PutKeys({{key, value}}).ok());
    EXPECT_TRUE(Bytes(Store::OpenToRead(folder_).value()->state()) == expected) << key;
  }
}

TEST_F(StoreTest, ReportsAGapInTheLog) {
  NewStore();
  ASSERT_TRUE(RawLog()->Put(5, ProposalEvent(1).SerializeAsString()).ok());
  EXPECT_THAT(MessageOf(Store::OpenToWrite(folder_).status()), HasSubstr("event 4 is missing"));
}

TEST_F(StoreTest, RefusesUntouchedAStoreThatHasLostAFileOrTheEndOfOne) {
  Grow(*NewStore(), 60);
  Grow(*Store::OpenToWrite(folder_).value(), 60);
  for (const std::string harm :
       {"log lost", "log cut", "manifest cut", "manifest of format 1 cut"}) {
    const fs::path copy = CopyOfRun(harm);
    for (const fs::directory_entry& entry : fs::directory_iterator(copy / "store")) {
      const std::string name = entry.path().filename();
      if (harm.starts_with("log") ? !name.ends_with(".log") : !name.starts_with("MANIFEST"))
        continue;
      fs::resize_file(entry.path(), entry.file_size() - 20);
      if (harm == "log lost") fs::remove(entry.path());
    }
    if (harm.find("format 1") != std::string::npos) {
      std::ofstream(copy / "store/FORMAT") << "landrace 1\n";
      fs::remove(copy / "store/COMMITTED");
    }
    const auto before = AllFiles(copy);
    const absl::Status status = Store::OpenToWrite(copy).status();
    EXPECT_TRUE(absl::IsDataLoss(status)) << harm << ": " << status;
    EXPECT_TRUE(AllFiles(copy) == before) << harm;
  }
}

TEST_F(StoreTest, HasEveryCommitInItsOwnFolderWhileItWorksInAStateFolder) {
  NewStore();
  // With no checkpoint after the first, and with one at each commit.
  for (const double seconds : {1e9, 1e-9}) {
    auto store = Store::OpenToWrite(folder_, {root_->path() / "node", seconds}).value();
    Grow(*store, 300);
    const std::string expected = Bytes(store->state());
    EXPECT_TRUE(Bytes(Store::OpenToRead(folder_).value()->state()) == expected);
    if (seconds < 1) continue;
    for (const fs::path& node : {fs::path(), root_->path() / "other node"}) {
      const fs::path crashed = CopyOfRun("crashed" + node.filename().string());
      const auto moved = Store::OpenToWrite(crashed, {node}).value();
      EXPECT_TRUE(Bytes(moved->state()) == expected);
      EXPECT_TRUE(Bytes(moved->Replay().value()) == expected);
    }
  }
  for (const auto& segment : fs::directory_iterator(folder_ / "store/tail")) {
    EXPECT_EQ(segment.file_size(), 0);
  }
}

TEST_F(StoreTest, UsesAStateFolderAgainOnlyIfNobodyHasWrittenSince) {
  NewStore();
  std::string expected = Bytes(Store::OpenToRead(folder_).value()->state());
  std::vector<bool> reused;
  for (const std::string node : {"a", "a", "b", "a", "", "a", "a"}) {
    const fs::path local = node.empty() ? fs::path() : root_->path() / node;
    const auto store = Store::OpenToWrite(folder_, {local}).value();
    ASSERT_TRUE(Bytes(store->state()) == expected);
    Grow(*store, 100);
    expected = Bytes(store->state());
    if (node.empty()) continue;
    const fs::path mark = fs::directory_iterator(local)->path() / "mark";
    reused.push_back(fs::exists(mark));
    std::ofstream(mark) << "was here";
  }
  EXPECT_THAT(reused, testing::ElementsAre(false, true, false, false, false, true));
  for (const auto& file : fs::recursive_directory_iterator(root_->path() / "a")) {
    if (file.path().extension() == ".sst") fs::resize_file(file.path(), 9);
  }
  EXPECT_TRUE(Bytes(Store::OpenToWrite(folder_, {root_->path() / "a"}).value()->state()) ==
              expected);
}

TEST_F(StoreTest, CommitsNothingOnceAnotherWriterHasClaimedItsFolder) {
  NewStore();
  const auto store = Store::OpenToWrite(folder_, {root_->path() / "node"}).value();
  Grow(*store, 10);
  std::ofstream(folder_ / "store/WRITER") << "2 another\n";
  ASSERT_TRUE(store->Append(RandomEvent(store->state().tasks()[0], rng_)).ok());
  EXPECT_THAT(MessageOf(store->Commit()), HasSubstr("taken over"));
}

TEST_F(StoreTest, IsBackedUpAsItWasWhenTheReaderOpenedIt) {
  NewStore();
  for (const fs::path& local : {fs::path(), root_->path() / "node"}) {
    const auto store = Store::OpenToWrite(folder_, {local}).value();
    Grow(*store, 300);
    const std::string expected = Bytes(store->state());
    const auto reader = Store::OpenToRead(folder_).value();
    Grow(*store, 20);
    const fs::path copy = root_->path() / ("copy" + local.filename().string());
    ASSERT_EQ(reader->BackUp(copy), absl::OkStatus());
    EXPECT_TRUE(Bytes(Store::OpenToWrite(copy).value()->Replay().value()) == expected);
  }
}

TEST_F(StoreTest, GivesNoBackupOfALogWithAGapBeforeItsSnapshot) {
  Grow(*NewStore(), 700);
  ASSERT_TRUE(RawLog()->PutKeys({{"event/0000000000000010", ""}}).ok());
  const fs::path copy = root_->path() / "copy";
  EXPECT_THAT(MessageOf(Store::OpenToRead(folder_).value()->BackUp(copy)),
              HasSubstr("event 16 is missing"));
  EXPECT_TRUE(Store::CheckVacant(copy).ok());
}

TEST_F(StoreTest, KeepsWhatWasCommittedWhenTheDiskLosesHalfOfALaterWrite) {
  std::unique_ptr<Store> store = NewStore();
  Grow(*store, 60);
  const std::string committed = Bytes(store->state());
  ASSERT_TRUE(store->Append(RandomEvent(store->state().tasks()[0], rng_)).ok());
  const fs::path crashed = root_->path() / "crashed";
  fs::copy(folder_, crashed, fs::copy_options::recursive);
  for (const fs::directory_entry& entry : fs::directory_iterator(crashed / "store")) {
    if (entry.path().extension() == ".log" && entry.file_size() > 1000) {
      fs::resize_file(entry.path(), entry.file_size() - 10);
    }
  }
  EXPECT_TRUE(Bytes(Store::OpenToWrite(crashed).value()->state()) == committed);
}

TEST_F(StoreTest, LetsReadersButNoSecondWriterInBesideAWriter) {
  const std::unique_ptr<Store> store = NewStore();
  Grow(*store, 30);
  EXPECT_TRUE(Bytes(Store::OpenToRead(folder_).value()->state()) == Bytes(store->state()));
  EXPECT_THAT(MessageOf(Store::OpenToWrite(folder_).status()), HasSubstr("still running"));
  EXPECT_THAT(MessageOf(Store::Create(folder_, {}, {}).status()), HasSubstr("landrace resume"));
  Grow(*store, 30);
}

TEST_F(StoreTest, IsReadWithoutAnyChangeToItsFolder) {
  Grow(*NewStore(), 30);
  const auto before = AllFiles(folder_);
  const auto reader = Store::OpenToRead(folder_).value();
  EXPECT_EQ(reader->ProposalOf(*reader->state().tasks()[0].Find(2))->kernel().source(), "kernel 2");
  EXPECT_FALSE(reader->Append(RandomEvent(reader->state().tasks()[0], rng_)).ok());
  EXPECT_TRUE(AllFiles(folder_) == before);
}

TEST_F(StoreTest, RefusesANewerFormatUntouched) {
  NewStore();
  std::ofstream(folder_ / "store/FORMAT") << "landrace 3\n";
  const auto before = AllFiles(folder_);
  EXPECT_THAT(MessageOf(Store::OpenToWrite(folder_).status()), HasSubstr("store format 3"));
  EXPECT_THAT(MessageOf(Store::OpenToRead(folder_).status()), HasSubstr("store format 3"));
  EXPECT_TRUE(AllFiles(folder_) == before);
}

TEST_F(StoreTest, TakesAFolderWhoseCreationWasCutOffAsEmpty) {
  ASSERT_TRUE(WriteAtomically(folder_ / ".store-draft/CURRENT", "torn").ok());
  EXPECT_THAT(MessageOf(Store::OpenToWrite(folder_).status()), HasSubstr("holds no run"));
  EXPECT_EQ(NewStore()->state().tasks().size(), 1);
}

TEST_F(StoreTest, GivesEachTaskAHarmlessFolderOfItsOwn) {
  std::vector<proto::Task> tasks;
  for (const char* name : {"../up", "store", "a b", "a/b", "", "-rf", "größe"}) {
    tasks.emplace_back().set_name(name);
  }
  const auto store = Store::Create(folder_, {}, tasks).value();
  std::vector<std::string> folders;
  for (const TaskState& task : store->state().tasks())
    folders.push_back(task.definition().folder());
  EXPECT_THAT(folders,
              testing::ElementsAre("_._up", "store-2", "a_b", "a_b-2", "task", "_rf", "größe"));
  EXPECT_LT(SafeFolderName(std::string(5000, 'x')).size(), 200);
}

TEST_F(StoreTest, WritesThroughALinkAndLeavesNoDraft) {
  ASSERT_TRUE(WriteAtomically(folder_ / "file", "old").ok());
  fs::create_symlink("file", folder_ / "link");
  ASSERT_TRUE(WriteAtomically(folder_ / "link", "new").ok());
  EXPECT_EQ(FileContents(folder_ / "file"), "new");
  EXPECT_EQ(AllFiles(folder_).size(), 2);
  EXPECT_FALSE(WriteAtomically(folder_ / "file/below", "text").ok());
}

TEST_F(StoreTest, KeepsATasksDataOnceAndWholeThroughSnapshots) {
  proto::Task task;
  Rng noise(1);
  std::string& data = *task.add_inputs()->mutable_data();
  while (data.size() < 4'000'000) data += static_cast<char>(noise());
  auto store = Store::Create(folder_, {}, {task}).value();
  ASSERT_TRUE(store->Append(BindingEvent()).ok());
  Grow(*store, 900);
  ASSERT_TRUE(store->Commit().ok());
  size_t bytes = 0;
  for (const auto& [path, contents] : AllFiles(folder_)) bytes += contents.value_or("").size();
  EXPECT_LT(bytes, 2 * data.size());
  EXPECT_TRUE(Bytes(Store::OpenToRead(folder_).value()->state()) == Bytes(store->state()));
}

}  // namespace
}  // namespace landrace
