#include "archive/store.h"

#include <gmock/gmock.h>

#include <fstream>
#include <map>

#include "archive/draw.h"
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
  const auto log = EventLog::Open(folder_ / "store", EventLog::Access::kRead).value();
  EXPECT_GT(log->GetSnapshot().value().events(), 256);
  EXPECT_LT(log->GetSnapshot().value().events(), never_closed.events());
}

TEST_F(StoreTest, IgnoresASnapshotFromAnotherFold) {
  std::unique_ptr<Store> store = NewStore();
  Grow(*store, 40);
  const std::string expected = Bytes(store->state());
  proto::Snapshot snapshot = store->state().Save();
  store.reset();
  snapshot.set_fold_version(999);
  snapshot.clear_tasks();
  ASSERT_TRUE(EventLog::Open(folder_ / "store", EventLog::Access::kWrite)
                  .value()
                  ->PutSnapshot(snapshot)
                  .ok());
  EXPECT_TRUE(Bytes(Store::OpenToRead(folder_).value()->state()) == expected);
}

TEST_F(StoreTest, ReportsAGapInTheLog) {
  NewStore();
  ASSERT_TRUE(EventLog::Open(folder_ / "store", EventLog::Access::kWrite)
                  .value()
                  ->Put(5, ProposalEvent(1))
                  .ok());
  EXPECT_THAT(MessageOf(Store::OpenToWrite(folder_).status()), HasSubstr("event 4 is missing"));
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
  std::ofstream(folder_ / "store/FORMAT") << "landrace 2\n";
  const auto before = AllFiles(folder_);
  EXPECT_THAT(MessageOf(Store::OpenToWrite(folder_).status()), HasSubstr("store format 2"));
  EXPECT_THAT(MessageOf(Store::OpenToRead(folder_).status()), HasSubstr("store format 2"));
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
