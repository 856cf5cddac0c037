#include "coordinator/knowledge_link.h"

#include <thread>

#include "knowledge/folder.h"
#include "knowledge/records.h"
#include "tests/coordinator/campaign_testing.h"

namespace landrace {
namespace {

class KnowledgeLinkTest : public testing::Test {
 protected:
  // Of more tasks than the writer is sent at once.
  static constexpr int kTasks = 70;

  KnowledgeLinkTest() {
    proto::Settings settings;
    settings.set_run_id("many");
    settings.set_knowledge(knowledge_);
    const std::vector tasks(kTasks, ToProto(ParseTask(kNormTask, "t").value()));
    store_ = Store::Create(root_->path() / "run", settings, tasks).value();
    for (int task = 0; task < kTasks; ++task) {
      proto::Event binding;
      *binding.mutable_binding()->mutable_device() = FakeDevice();
      Append(binding, task);
      Measure(task);
    }
  }

  void Append(proto::Event event, int task) {
    event.set_task(task);
    EXPECT_EQ(store_->Append(event), absl::OkStatus());
  }
  void Measure(int task) {
    const int64_t id = store_->state().tasks()[task].candidates().size() + 1;
    Append(ProposalEvent(id), task);
    Append(ResultEvent(id, MadeUpResult(5)), task);
  }

  std::unique_ptr<KnowledgeLink> Link() const {
    return KnowledgeLink::Open(*store_, [](const std::string& line) { ADD_FAILURE() << line; });
  }
  int64_t Attempts() const { return Records::OpenToRead(knowledge_).value()->Stats()->attempts(); }

  std::unique_ptr<PrivateFolder> root_ = PrivateFolder::Create().value();
  std::filesystem::path knowledge_ = root_->path() / "knowledge";
  std::unique_ptr<Store> store_;
};

TEST_F(KnowledgeLinkTest, TeachesABacklogAndWhatIsMeasuredMeanwhileOnce) {
  const auto link = Link();
  for (const int task : {0, kTasks - 1}) {
    link->Tend(task);
    Measure(task);
  }
  link->EndTask(0);
  link->Finish(std::chrono::seconds(60));
  EXPECT_EQ(Attempts(), kTasks + 2);
  EXPECT_TRUE(std::filesystem::is_empty(knowledge_ / "pending"));
}

TEST_F(KnowledgeLinkTest, IsIdleOnlyOnceItsBacklogIsWritten) {
  const auto link = Link();
  while (!link->Idle()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_EQ(Attempts(), kTasks);
}

TEST_F(KnowledgeLinkTest, ReplacesTheNoteOfItsOwnCrashAndLeavesOthers) {
  Link();
  ASSERT_TRUE(RunNote::Leave(knowledge_, root_->path() / "other").ok());
  auto link = Link();
  const auto abandoned = [&] {
    std::vector<std::string> runs;
    for (const RunNote& note : RunNote::ClaimAbandoned(knowledge_)) {
      runs.push_back(note.run().filename());
    }
    return runs;
  };
  EXPECT_THAT(abandoned(), testing::ElementsAre("other"));
  link.reset();
  EXPECT_THAT(abandoned(), testing::UnorderedElementsAre("other", "run"));
}

}  // namespace
}  // namespace landrace
