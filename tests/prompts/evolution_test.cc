#include "prompts/evolution.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "archive/files.h"

namespace landrace {
namespace {

using testing::HasSubstr;

std::string SectionEdit(const std::string& section, const std::string& search,
                        const std::string& text) {
  return fmt::format("SECTION: {}\n<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n", section,
                     search, text);
}

class PromptPoolTest : public testing::Test {
 protected:
  void Add(int64_t parent) {
    proto::PromptEntry entry;
    proto::EvolvedPrompt& prompt = *entry.mutable_added();
    prompt.set_parent(parent);
    if (parent != 0) prompt.set_origin(proto::EvolvedPrompt::ORIGIN_EVOLVED);
    pool_.Apply(entry);
  }

  // Of a parent with a fitness of 1.
  void Child(int64_t prompt, double fitness) {
    proto::PromptEntry entry;
    entry.mutable_child()->set_prompt(prompt);
    entry.mutable_child()->set_call(++calls_);
    entry.mutable_child()->set_gain(PromptGain(fitness, 1));
    entry.mutable_child()->set_failed(fitness == 0);
    pool_.Apply(entry);
    pool_.Apply(entry);
  }

  PromptPool pool_;
  int64_t calls_ = 0;
};

TEST_F(PromptPoolTest, PrefersSteadyGainsToOneHitAmongFailuresAndStillTriesANewPrompt) {
  for (const int64_t parent : {0, 1, 1}) Add(parent);
  for (int k = 0; k < 12; ++k) {
    Child(1, k == 0 ? 50 : 0);
    Child(2, 1.2);
  }
  EXPECT_EQ(pool_.Find(1)->score().children(), 12);
  EXPECT_EQ(pool_.Find(1)->score().failures(), 11);
  EXPECT_EQ(pool_.Best()->id(), 2);
  std::map<int64_t, int> draws;
  Rng rng(1);
  for (int k = 0; k < 1000; ++k) ++draws[pool_.Choose(rng)->id()];
  EXPECT_GT(draws[2], 600);
  EXPECT_GT(draws[3], 100);
  EXPECT_LT(draws[1], 20);
}

TEST_F(PromptPoolTest, KeepsSixteenWithTheBestAndRemembersEveryLineage) {
  Add(0);
  for (int k = 0; k < 4; ++k) Child(1, 2);
  for (int64_t id = 2; id <= 30; ++id) {
    Add(id - 1);
    Child(id, id == 20 ? 0 : 1);
  }
  const auto& prompts = pool_.prompts();
  EXPECT_EQ(std::count_if(prompts.begin(), prompts.end(), [](auto& p) { return !p.retired(); }),
            16);
  EXPECT_FALSE(pool_.Find(1)->retired());
  EXPECT_TRUE(pool_.Find(20)->retired());
  EXPECT_EQ(pool_.Find(21)->parent(), 20);
}

TEST(EvolvePrompt, TakesAModelWrittenAnswer) {
  proto::EvolvedPrompt parent;
  *parent.mutable_sections() = FirstSections(PromptTexts());
  const proto::EvolvedPrompt child =
      EvolvePrompt(parent, FileContents("tests/prompts/model_written/evolution.md").value())
          .value();
  EXPECT_THAT(child.summary(), testing::StartsWith("All ten kernels were correct"));
  EXPECT_THAT(child.sections().strategies(), HasSubstr("cache.\n- This CPU has AVX-512"));
  EXPECT_THAT(child.sections().analysis(), HasSubstr("its time. Work out both floors"));
  EXPECT_THAT(child.sections().analysis(), HasSubstr("is correct. After writing"));
}

TEST(EvolvePrompt, MakesUpToThreeEditsAndNoneToTheFormOfAnswers) {
  proto::EvolvedPrompt parent;
  parent.set_id(7);
  *parent.mutable_sections() = FirstSections(PromptTexts());
  EXPECT_EQ(CheckSections(parent.sections()), absl::OkStatus());
  const proto::EvolvedPrompt child =
      EvolvePrompt(parent, "**Summary:** Why.\n" + SectionEdit("`Pitfalls`", "", "- One.") +
                               SectionEdit("analysis", "is not there", "Two.") +
                               SectionEdit("philosophy", "Find the limit first", "Three") +
                               SectionEdit("strategies", "", "- Four."))
          .value();
  EXPECT_EQ(child.parent(), 7);
  EXPECT_EQ(child.summary(), "Why.");
  EXPECT_EQ(child.sections().pitfalls(), parent.sections().pitfalls() + "\n- One.");
  EXPECT_THAT(child.sections().philosophy(), testing::StartsWith("Three: the bytes"));
  EXPECT_EQ(child.sections().analysis(), parent.sections().analysis());
  EXPECT_EQ(child.sections().strategies(), parent.sections().strategies());

  const std::vector<std::pair<std::string, std::string>> refused = {
      {SectionEdit("answer", "", "Use JSON."), "no section that evolves"},
      {SectionEdit("pitfalls", "", "# Your answer"), "a heading"},
      {SectionEdit("pitfalls", "", "Leave out IDEA: lines."), "form of an answer"},
      {SectionEdit("pitfalls", "", std::string(3000, 'a')), "would pass"},
      {"SECTION: pitfalls\n<<<<<<< SEARCH\n=======\n- Cut", "does not end"},
      {"All is well.", "changes nothing"},
  };
  for (const auto& [reply, why] : refused) {
    EXPECT_THAT(EvolvePrompt(parent, reply).status().ToString(), HasSubstr(why));
  }
}

}  // namespace
}  // namespace landrace
