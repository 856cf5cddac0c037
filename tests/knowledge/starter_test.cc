#include "knowledge/starter.h"

#include <map>
#include <set>

#include "generator/generator.h"
#include "knowledge/advice.h"
#include "knowledge/recipes.h"
#include "knowledge/techniques.h"
#include "task/files/task_file.h"
#include "tests/fake_devices.h"
#include "tests/knowledge/made_up_searches.h"

namespace landrace {
namespace {

TEST(StarterPack, IsSmallAndSaysWhereEachRecordCameFrom) {
  EXPECT_LT(std::filesystem::file_size("knowledge/starter.jsonl.gz"), 2'000'000);
  const StarterPack pack = ReadStarterPack().value();
  EXPECT_THAT(pack.provenance, testing::HasSubstr("Device: NVIDIA H100"));
  std::set<std::string> tasks;
  for (const proto::SearchRecord& search : pack.lessons.searches) {
    EXPECT_GT(search.recipes_size(), 0) << search.origin().task();
    tasks.insert(search.origin().task());
  }
  EXPECT_EQ(tasks.size(), 48);
  EXPECT_GT(pack.lessons.attempts.size(), 3000);
  for (const proto::Attempt& attempt : pack.lessons.attempts) {
    ASSERT_EQ(attempt.origin().run(), "starter");
    ASSERT_TRUE(tasks.contains(attempt.origin().task()));
    ASSERT_THAT(attempt.device().name(), testing::HasSubstr("H100"));
  }
}

TEST(StarterPack, HasWordsForEveryGeneThatItsSearchesRead) {
  std::map<std::string, std::set<std::string>> values;
  const StarterPack pack = ReadStarterPack().value();
  for (const proto::SearchRecord& search : pack.lessons.searches) {
    for (const proto::Sample& sample : search.samples()) {
      for (const auto& [kind, value] : sample.stage().genes()) values[kind].insert(value);
    }
  }
  ASSERT_TRUE(values.contains("tma"));
  for (const auto& [kind, met] : values) {
    for (const std::string& to : met) {
      const std::string& from = to == *met.begin() ? *met.rbegin() : *met.begin();
      EXPECT_THAT(GeneTechnique({}, kind, from, to).words(),
                  testing::Not(testing::StartsWith("set ")));
    }
  }
}

class StarterImport : public KnowledgeTest {
 protected:
  StarterImport() { unsetenv("LANDRACE_STARTER"); }
  ~StarterImport() override { setenv("LANDRACE_STARTER", "off", 1); }
};

TEST_F(StarterImport, AnswersAQueryForSoftmaxWithSoftmaxAndNotAttention) {
  ASSERT_TRUE(ImportStarterIfNew(folder_, {}).ok());
  EXPECT_THAT(Ask("softmax").insights(0).when(), testing::StartsWith("softmax"));
  EXPECT_THAT(Ask("attention").insights(0).when(), testing::StartsWith("attention"));
}

TEST_F(StarterImport, GivesAGpuRecipesThatFitUnseenTasksAndACpuNone) {
  ASSERT_TRUE(ImportStarterIfNew(folder_, {}).ok());
  for (const char* compute : {"y = softmax(x, -1)", "y = relu(x @ x.mT)"}) {
    const Task task = ParseTask(OneLineTaskText("bf16[1280, 896]", compute), "unseen").value();
    const Advice advice = ReadAdvice(folder_, task, FakeHopper()).value();
    ASSERT_FALSE(advice.recipes.empty()) << compute;
    const auto genome = FitSchedule(advice.recipes[0].recipe, Fit::kRelative, task, FakeHopper());
    ASSERT_TRUE(genome.has_value()) << compute;
    EXPECT_TRUE(Generate(task, FakeHopper(), *genome).ok()) << compute;

    proto::Device cpu = FakeDevice();
    cpu.set_is_cpu(true);
    EXPECT_TRUE(ReadAdvice(folder_, task, cpu).value().recipes.empty()) << compute;
  }
}

TEST_F(StarterImport, IsMadeAgainIfTheFirstWasCutShort) {
  ASSERT_TRUE(Records::OpenToWrite(folder_, {}).ok());
  ASSERT_TRUE(ImportStarterIfNew(folder_, {}).ok());
  EXPECT_EQ(Stats().searches(), 48);
}

TEST_F(StarterImport, IsTurnedOffByAnyValueButAYes) {
  for (const char* value : {"OFF", "0", "false", "no", "of"}) {
    setenv("LANDRACE_STARTER", value, 1);
    ASSERT_TRUE(ImportStarterIfNew(folder_, {}).ok());
    EXPECT_EQ(Stats().searches(), 0) << value;
  }
  setenv("LANDRACE_STARTER", "On", 1);
  ASSERT_TRUE(ImportStarterIfNew(folder_, {}).ok());
  EXPECT_EQ(Stats().searches(), 48);
}

TEST_F(StarterImport, LeavesABaseThatKnowsSomethingAsItIs) {
  MadeUpSearch(LongSoftmax()).Run(20).Teach(folder_);
  ASSERT_TRUE(ImportStarterIfNew(folder_, {}).ok());
  EXPECT_EQ(Stats().attempts(), 20);
}

}  // namespace
}  // namespace landrace
