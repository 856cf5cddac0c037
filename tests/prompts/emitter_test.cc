#include <gmock/gmock.h>

#include "knowledge/advice.h"
#include "prompts/evolution.h"
#include "prompts/pool_report.h"
#include "task/kernels/kernel_file.h"
#include "tests/prompts/fake_search.h"

namespace landrace {
namespace {

using testing::HasSubstr;
using testing::Not;

using LlmEmitterTest = FakeModelSearch;

std::string ChangeReply(const std::string& from, const std::string& to) {
  return fmt::format("IDEA: a change\n<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n", from,
                     to);
}

// With markers, every question is an edit of it or of its descendants.
std::string MarkedAnchor(const std::string& params = "") {
  return "// EVOLVE-BLOCK-START\n" + FakeTimedKernel("10", params) + "// EVOLVE-BLOCK-END\n";
}

ChatResult PitfallReply(const std::string& line) {
  return {.text = fmt::format(
              "SUMMARY: s\nSECTION: pitfalls\n<<<<<<< SEARCH\n=======\n{}\n>>>>>>> REPLACE", line)};
}

TEST_F(LlmEmitterTest, ExplainsABaselineThatIsNoStartKernelAsThePlainProgram) {
  task_.starts.emplace_back().mutable_file()->set_text(FakeTimedKernel("broken"));
  Start();
  Reply(FakeFileReply(FakeTimedKernel("5")));
  Search();
  EXPECT_THAT(prompts_.at(0), HasSubstr("The baseline (plain program: one simple kernel"));
}

TEST_F(LlmEmitterTest, DoesNotTakeAStartKernelForThePlainProgram) {
  task_.starts.emplace_back().mutable_file()->set_text(FakeTimedKernel("10"));
  Start();
  Reply(FakeFileReply(FakeTimedKernel("5")));
  Search();
  EXPECT_THAT(prompts_.at(0), HasSubstr("The baseline ("));
  EXPECT_THAT(prompts_.at(0), Not(HasSubstr("plain program")));
}

TEST_F(LlmEmitterTest, WritesEditsAndCrossesWithEachChildOnItsParentsIsland) {
  settings_.mutable_archive()->set_selection(proto::SELECTION_ISLANDS);
  settings_.mutable_archive()->set_islands(2);
  settings_.mutable_llm()->set_concurrency(3);
  Start();
  for (int k = 0; k < 60; ++k) {
    Reply(
        FakeFileReply(FakeTimedKernel(fmt::format("{}", 9.9 - 0.1 * k)), fmt::format("no. {}", k)));
    Search();
  }
  ASSERT_EQ(candidates(), 61);
  std::set<std::string> arms;
  std::set<int> islands;
  for (int64_t id = 2; id <= candidates(); ++id) {
    const proto::Proposal proposal = Proposed(id);
    arms.insert(proposal.arm());
    islands.insert(proposal.island());
    EXPECT_EQ(proposal.idea(), fmt::format("no. {}", id - 2));
    EXPECT_EQ(proposal.parent() != 0, proposal.arm() != "write");
    EXPECT_EQ(proposal.second_parent() != 0, proposal.arm() == "cross");
    for (const int64_t parent : {proposal.parent(), proposal.second_parent()}) {
      if (parent == 0) continue;
      EXPECT_THAT(prompts_[id - 2], HasSubstr(Proposed(parent).kernel().source()));
      // At first, an empty island is settled from the other.
      EXPECT_TRUE(id < 10 || Proposed(parent).island() == proposal.island());
    }
  }
  EXPECT_THAT(arms, testing::ElementsAre("cross", "edit", "write"));
  EXPECT_EQ(islands.size(), 2);
  EXPECT_THAT(prompts_[0], HasSubstr("takes 10 ms, which is the time to beat."));
  EXPECT_THAT(prompts_.back(), HasSubstr("takes 10 ms. The time to beat is "));
}

TEST_F(LlmEmitterTest, RepairsFromTheErrorKeepsTheIdeaAndGivesUpAtTheBoundAcrossResumes) {
  Start();
  Reply(FakeFileReply(FakeTimedKernel("broken"), "the good idea"));
  Search();
  Resume();
  Reply(ChangeReply("y[0] = TILE + ms(brokn);", "y[0] = ms(5);"));
  Search();
  Resume();
  Resume();
  Reply(ChangeReply("ms(broken)", "ms(5)"));
  Search();
  ASSERT_EQ(candidates(), 3);
  EXPECT_THAT(prompts_[1], HasSubstr("compile_error: kernel.cl:6: it is broken"));
  EXPECT_THAT(prompts_[2], HasSubstr("nearest text starts on line 6:\n  y[0] = TILE + ms(broken)"));
  EXPECT_EQ(Proposed(3).arm(), "repair");
  EXPECT_EQ(Proposed(3).idea(), "the good idea");
  EXPECT_EQ(Proposed(3).parent(), Proposed(2).parent());
  EXPECT_EQ(state().Leader()->id(), 3);

  for (int k = 0; k < 4; ++k) Reply(FakeFileReply(FakeTimedKernel(fmt::format("broken{}", k))));
  Search();
  ASSERT_EQ(candidates(), 7);
  EXPECT_EQ(Proposed(6).arm(), "repair");
  EXPECT_NE(Proposed(7).arm(), "repair");
  EXPECT_EQ(Pool().Find(1)->score().children(), 7);
  EXPECT_EQ(Pool().Find(1)->score().failures(), 6);
  // The one success, at twice the baseline's speed, counts for little.
  EXPECT_NEAR(Pool().Find(1)->score().gain(), 0.05 - 6 * 0.35, 1e-9);
}

TEST_F(LlmEmitterTest, DoesNotEvaluateAnEditOfNothingOrOfCommentsOrARepeatEvenAfterAResume) {
  Start(MarkedAnchor());
  Reply(ChangeReply("y[0] =", "y[0] ="));
  Reply(ChangeReply("y[0] =", "/* Faster. */ y[0]  ="));
  Reply(ChangeReply("ms(10)", "ms(4000)"));
  Search();
  Resume();
  Reply(ChangeReply("ms(10)", "ms( 4000 )"));
  Search();
  EXPECT_EQ(prompts_.size(), 4);
  EXPECT_EQ(candidates(), 2);
  EXPECT_THAT(prompts_[0], HasSubstr("Only the lines between"));
}

TEST_F(LlmEmitterTest, AChildIsApproximateIfEitherParentIs) {
  Start();
  proto::Proposal split;
  split.set_id(2);
  split.mutable_kernel()->set_target(proto::TARGET_OPENCL);
  split.mutable_kernel()->set_source(FakeTimedKernel("9"));
  split.mutable_kernel()->set_approximate(true);
  Evaluate(split);
  for (int k = 0; k < 20; ++k) {
    Reply(FakeFileReply(FakeTimedKernel(fmt::format("{}", 8.9 - 0.1 * k))));
    Search();
  }
  std::set<bool> met;
  for (int64_t id = 3; id <= candidates(); ++id) {
    const proto::Proposal child = Proposed(id);
    met.insert(child.kernel().approximate());
    const auto passes_it_on = [&](int64_t parent) {
      return parent != 0 && Proposed(parent).kernel().approximate();
    };
    EXPECT_EQ(child.kernel().approximate(),
              passes_it_on(child.parent()) || passes_it_on(child.second_parent()));
  }
  EXPECT_EQ(met.size(), 2);
}

TEST_F(LlmEmitterTest, MakesNeitherAKernelNorAPromptOfAReplyThatIsCutOff) {
  settings_.mutable_llm()->clear_no_evolution();
  settings_.mutable_llm()->set_evolve_every(1);
  settings_.mutable_llm()->set_concurrency(2);
  Start();
  replies_.push_back({.kind = ChatResult::Kind::kCutOff,
                      .text = FakeFileReply(FakeTimedKernel("1"), "half a thought")});
  meta_.push_back(PitfallReply("- half a thought"));
  meta_.back().kind = ChatResult::Kind::kCutOff;
  for (int k = 0; k < 3; ++k) Reply("No.");
  Search();
  EXPECT_EQ(candidates(), 1);
  ASSERT_EQ(Pool().rounds().size(), 1);
  EXPECT_EQ(Pool().prompts().size(), 1);
  EXPECT_THAT(prompts_, testing::Contains(HasSubstr("it was cut off")));
  EXPECT_THAT(prompts_, testing::Each(Not(HasSubstr("half a thought"))));
}

TEST_F(LlmEmitterTest, LeavesParamsToTheTunerAndStartsAChildFromTheTunedOnes) {
  settings_.add_emitters("tune");
  Start(MarkedAnchor());
  const std::string params = "params:\n  TILE: [2, 4, 8]\nlaunch:";
  Reply(ChangeReply("launch:", params) + ChangeReply("ms(10)", "ms(broken)"));
  Search();
  EXPECT_EQ(candidates(), 2);
  Reply(ChangeReply("broken", "2"));
  Search();
  ASSERT_EQ(candidates(), 5);
  EXPECT_EQ(prompts_.size(), 2);
  const int64_t tuned = state().Leader()->id();
  EXPECT_EQ(state().Leader()->emitter(), "tune");

  for (int k = 0; k < 6; ++k) Reply(ChangeReply("y[0] =", fmt::format("y[{}]; y[0] =", k + 1)));
  Search();
  int children = 0;
  for (int64_t id = 6; id <= candidates(); ++id) {
    const proto::Proposal child = Proposed(id);
    if (child.parent() != tuned || child.emitter() != "llm") continue;
    ++children;
    EXPECT_EQ(ResolveKernel(child.kernel(), task_, FakeDevice()).value().params().at("TILE"), 8);
  }
  EXPECT_GT(children, 0);
}

TEST_F(LlmEmitterTest, GivesAModelsKernelNoFileOfTheUsers) {
  const std::string secret = folder_.Write("secret.h", "#define SECRET 4242\n");
  Start();
  Reply(FakeFileReply(FakeTimedKernel("5") + fmt::format("#include \"{}\"\n", secret) +
                      "#include \"task/status.h\"\n"));
  Search();
  const proto::Kernel kernel = Proposed(2).kernel();
  EXPECT_EQ(kernel.headers_size(), 0);
  const std::string unit = ResolveKernel(kernel, task_, FakeDevice()).value().translation_unit();
  EXPECT_THAT(unit, HasSubstr("#error"));
  EXPECT_THAT(unit, Not(testing::ContainsRegex("4242|LR_RETURN|\n#include")));
}

TEST_F(LlmEmitterTest, BuysNothingNearTheRooflineOrBeyondTheEvaluations) {
  settings_.set_evaluations(3);
  settings_.mutable_llm()->set_concurrency(8);
  Start();
  for (const char* ms : {"5", "4", "1.04", "3"}) Reply(FakeFileReply(FakeTimedKernel(ms)));
  Search();
  EXPECT_EQ(prompts_.size(), 2);
  settings_.set_evaluations(100);
  settings_.mutable_llm()->set_concurrency(1);
  Resume();
  Search();
  EXPECT_EQ(prompts_.size(), 3);
  EXPECT_TRUE(portfolio_->UsedUp());
  EXPECT_FALSE(portfolio_->Pending());
}

TEST_F(LlmEmitterTest, KeepsBudgetForASlowModelAndEvaluatesItsReplyNext) {
  settings_.set_evaluations(40);
  settings_.add_emitters("tune");
  Start(FakeTimedKernel("10", "params:\n  TILE: range(9, 200)\n"));
  Search();
  EXPECT_THAT(candidates(), testing::AllOf(testing::Ge(5), testing::Le(10)));
  EXPECT_TRUE(portfolio_->Pending());
  const int64_t next = candidates() + 1;
  Reply(FakeFileReply(FakeTimedKernel("5")));
  Search();
  EXPECT_EQ(Proposed(next).emitter(), "llm");
  EXPECT_GT(candidates(), next + 3);
}

TEST_F(LlmEmitterTest, AtTheBudgetsEndMeasuresWhatIsPaidForAndNothingElse) {
  settings_.set_budget_seconds(10);
  settings_.add_emitters("tune");
  Start(FakeTimedKernel("10", "params:\n  TILE: range(9, 200)\n"));
  Evaluate(portfolio_->Next(rng_).value().value());
  proto::Event late;
  late.mutable_pause();
  late.set_search_seconds(9.5);
  ASSERT_EQ(store_->Append(late), absl::OkStatus());
  EXPECT_FALSE(portfolio_->Next(rng_).value().has_value());
  EXPECT_TRUE(portfolio_->Owes());
  Reply(FakeFileReply(FakeTimedKernel("5")));
  ASSERT_EQ(link_->Tend(), absl::OkStatus());
  const proto::Proposal paid = portfolio_->Next(rng_).value().value();
  EXPECT_EQ(paid.emitter(), "llm");
  EXPECT_TRUE(portfolio_->Owes());
  Evaluate(paid);
  EXPECT_EQ(portfolio_->Next(rng_).value().value().emitter(), "tune");
  EXPECT_FALSE(portfolio_->Owes() || portfolio_->Pending());
}

class FakePromptAdvisor final : public Advisor {
 public:
  const Advice& Advise(const Task& /*task*/, const proto::Device& /*device*/) override {
    return advice;
  }
  Advice advice;
};

TEST_F(LlmEmitterTest, EvolvesPromptsFromResultsAndKnowledgeAndRestoresThemOnResume) {
  FakePromptAdvisor advisor;
  advisor.advice.tips.push_back({.id = "insight:1", .text = "a tip", .score = 1});
  advisor.advice.past_winners = {{"an old file", "Its idea", "a sum of rows"},
                                 {"another old file", "", ""}};
  for (const char* text : {"kept advice", "# Your answer"}) {
    advisor.advice.prompts.emplace_back().mutable_sections()->set_analysis(text);
  }
  advisor_ = &advisor;
  settings_.mutable_llm()->clear_no_evolution();
  settings_.mutable_llm()->set_evolve_every(4);
  settings_.mutable_llm()->set_concurrency(2);
  Start();
  meta_ = {PitfallReply("- first lesson"), PitfallReply("- second lesson")};
  for (int k = 0; k < 24; ++k) {
    Reply(
        FakeFileReply(FakeTimedKernel(fmt::format("{}", 9 - 0.01 * k)), fmt::format("no. {}", k)));
    Search();
    if (k % 10 == 5) Resume();
  }
  const PromptPool pool = Pool();
  ASSERT_EQ(pool.prompts().size(), 4);
  EXPECT_EQ(pool.Find(2)->origin(), proto::EvolvedPrompt::ORIGIN_KNOWLEDGE);
  EXPECT_NE(pool.Find(4)->parent(), 0);
  EXPECT_EQ(pool.children(), 24);
  EXPECT_THAT(meta_prompts_[0], HasSubstr("no. 0 Result: candidate 2, 9 ms, 1.11x the speed"));
  EXPECT_THAT(
      meta_prompts_[0],
      testing::ContainsRegex("# The fastest kernel of task .*: candidate [2-9]\n\n```opencl"));
  for (const char* text : {"- first lesson", "kept advice", "a tip", "for a sum of rows. Its idea",
                           "another old file", "```opencl\nan old file\n```"}) {
    EXPECT_THAT(prompts_, testing::Contains(HasSubstr(text)));
  }
  EXPECT_THAT(Proposed(2).advice(), testing::ElementsAre("insight:1"));

  const std::string before = PromptPoolJson(*store_).value();
  settings_.mutable_llm()->mutable_models(0)->set_name("openai:another");
  Resume();
  Search();
  EXPECT_EQ(PromptPoolJson(*store_).value(), before);
  EXPECT_EQ(candidates(), 25);
  EXPECT_THAT(PromptPoolText(*store_).value(), HasSubstr("evolved"));

  proto::SourceFile& own = *settings_.mutable_llm()->add_prompts();
  own.set_name("philosophy.md");
  own.set_text("my own way");
  Resume();
  for (const char* ms : {"3", "4", "5"}) Reply(FakeFileReply(FakeTimedKernel(ms)));
  Search();
  EXPECT_THAT(prompts_.back(), HasSubstr("my own way"));
  settings_.mutable_llm()->clear_prompts();
  Resume();
  for (const char* ms : {"6", "7", "8"}) Reply(FakeFileReply(FakeTimedKernel(ms)));
  Search();
  EXPECT_THAT(prompts_.back(), Not(HasSubstr("my own way")));
}

}  // namespace
}  // namespace landrace
