// What models add to a knowledge base: written kernels, evolved prompts, and reflection's edits.
#include <fmt/format.h>

#include <thread>

#include "coordinator/knowledge_link.h"
#include "knowledge/exchange.h"
#include "knowledge/folder.h"
#include "knowledge/ideas.h"
#include "knowledge/reflection.h"
#include "knowledge/runs.h"
#include "knowledge/workload.h"
#include "task/files/task_file.h"
#include "task/task_proto.h"
#include "tests/knowledge/made_up_searches.h"
#include "tests/llm/fake_model.h"

namespace landrace {
namespace {

using testing::HasSubstr;

TEST(Ideas, AreFiledUnderTheTechniqueThatTheirWordsNameAndTheirCodeShows) {
  const std::string scalar = "float v = x[i];\n__shared__ float part[32];\ny[i] = v;";
  const std::string wide = "float4 v = x4[i];\n__shared__ float part[32];\ny[i] = v;";
  const std::string shuffled = "float v = x[i];\nv += __shfl_xor_sync(~0u, v, 1);\ny[i] = v;";
  const std::vector<std::array<std::string, 4>> cases = {
      {"Use float4 loads", scalar, wide, "idea=vectorise"},
      {"Keep the shared memory tree, and VECTORIZE the reads.", scalar, wide, "idea=vectorise"},
      {"", scalar, wide, "idea=vectorise"},
      {"Replace the shared memory tree with warp shuffles", scalar, shuffled, "idea=shuffle +"},
      {"Drop the float4 loads", wide, scalar, "idea=-vectorise"},
      {"Remove redundant exponentials", scalar, shuffled, "idea=hoist"},
      {"128-bit loads, unrolled four times", scalar, wide, "idea=vectorise +"},
      {"", scalar, scalar + "\nint k = 0;", ""}};
  for (const auto& [idea, before, after, key] : cases) {
    proto::Attempt attempt;
    DescribeIdea(idea, before, after, /*afresh=*/false, attempt);
    EXPECT_EQ(attempt.technique().key(), key) << idea;
  }
  proto::Attempt claimed;
  DescribeIdea("Use tensor cores", scalar, wide, /*afresh=*/false, claimed);
  EXPECT_EQ(claimed.technique().words(), "Use tensor cores") << "nothing in the code bears it out";
  EXPECT_EQ(claimed.before() + " -> " + claimed.after(), "float v = x[i]; -> float4 v = x4[i];");
}

Task NormTask(int columns, const std::string& epsilon = "1e-5") {
  return ParseTask(fmt::format("name: norm\ndims: {{n: {}}}\ninputs: {{x: \"f32[4096, n]\"}}\n"
                               "compute: y = x * rsqrt(mean(x * x, -1) + {})\noutputs: [y]",
                               columns, epsilon),
                   "t.yaml")
      .value();
}

// A run on disk whose kernels a fake model wrote, with the real links.
class WrittenRun : public KnowledgeTest {
 protected:
  void Begin(const std::string& name, int tasks = 1) {
    End();
    proto::Settings settings;
    settings.set_run_id(name);
    settings.set_knowledge(folder_);
    settings.mutable_llm()->add_models()->set_name("openai:fake");
    settings.mutable_llm()->set_reflect_every(4);
    store_ =
        Store::Create(root_ / name, settings, std::vector(tasks, ToProto(NormTask(4096)))).value();
    for (int task = 0; task < tasks; ++task) {
      proto::Event event;
      *event.mutable_binding()->mutable_device() = FakeHopper();
      Append(event, task);
      Measure("", "float v = x[i];", MadeUpResult(10), 0, task);
    }
    Link();
  }

  void Link() {
    knowledge_ =
        KnowledgeLink::Open(*store_, [](const std::string& line) { ADD_FAILURE() << line; });
    llm_ = LlmLink::Open(
               *store_, [](const std::string&) {},
               FakeModels([this](const std::string&, const ChatRequest& request) {
                 prompts_.push_back(request.prompt.varying);
                 return ChatResult{.text = answer_};
               }))
               .value();
  }

  // Without `finish`, as a crash.
  void End(bool finish = true) {
    if (store_ == nullptr) return;
    EXPECT_TRUE(store_->Commit().ok());
    if (finish) knowledge_->Finish(std::chrono::seconds(60));
    llm_.reset();
    knowledge_.reset();
    store_.reset();
  }

  void Append(proto::Event event, int task) {
    event.set_task(task);
    EXPECT_EQ(store_->Append(event), absl::OkStatus());
  }

  int64_t Measure(const std::string& idea, const std::string& line, const proto::Result& result,
                  int64_t parent = 1, int task = 0) {
    const int64_t id = store_->state().tasks()[task].candidates().size() + 1;
    proto::Event event = ProposalEvent(id, parent);
    proto::Proposal& proposal = *event.mutable_proposal();
    proposal.set_emitter(idea.empty() ? "start" : "llm");
    proposal.set_idea(idea);
    proposal.mutable_kernel()->set_target(proto::TARGET_CUDA);
    proposal.mutable_kernel()->set_source(fmt::format("{}\n// {}\n", line, id));
    Append(event, task);
    Append(ResultEvent(id, result), task);
    if (knowledge_ != nullptr) knowledge_->Tend(task);
    return id;
  }

  void MeasureFour(double vectorised_ms) {
    Measure("Use float4 loads", "float4 v = x4[i];", MadeUpResult(vectorised_ms));
    Measure("vectorize the reads", "float4 w = x4[i];", MadeUpResult(vectorised_ms));
    Measure("Walk the row backwards", "float v = x[n - i];", MadeUpResult(9));
    Measure("Reverse the traversal", "float w = x[n - i];", MadeUpResult(9.1));
  }

  void ReflectOnce() {
    const size_t before = store_->state().Journal(kReflectionJournal).size();
    while (store_->state().Journal(kReflectionJournal).size() == before) {
      ASSERT_EQ(knowledge_->Reflect(*llm_), absl::OkStatus());
      ASSERT_EQ(llm_->Tend(), absl::OkStatus());
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

  void AddPrompt(const std::string& philosophy, proto::EvolvedPrompt::Origin origin, int64_t id,
                 double gain) {
    proto::PromptEntry entry;
    entry.mutable_added()->set_origin(origin);
    entry.mutable_added()->mutable_sections()->set_philosophy(philosophy);
    EXPECT_TRUE(store_->AppendEntry(kPromptJournal, entry.SerializeAsString()).ok());
    for (int k = 0; k < 3; ++k) {
      entry.mutable_child()->set_prompt(id);
      entry.mutable_child()->set_call(10 * id + k);
      entry.mutable_child()->set_gain(gain);
      EXPECT_TRUE(store_->AppendEntry(kPromptJournal, entry.SerializeAsString()).ok());
    }
  }

  std::filesystem::path ThroughAFile() {
    EXPECT_TRUE(ExportKnowledge(*Records::OpenToRead(folder_).value(), root_ / "all.jsonl").ok());
    const Lessons lessons = ReadKnowledgeFile(root_ / "all.jsonl").value();
    EXPECT_TRUE(Learn(*Records::OpenToWrite(root_ / "theirs", {}).value(), lessons).ok());
    return root_ / "theirs";
  }

  std::string answer_ = R"({"edits": []})";
  std::vector<std::string> prompts_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<KnowledgeLink> knowledge_;
  std::unique_ptr<LlmLink> llm_;
};

TEST_F(WrittenRun, AddsUpIdeasInOtherWordsAndBlamesNoneForATypo) {
  Begin("a");
  MeasureFour(5);
  const int64_t typo =
      Measure("128-bit loads", "flaot4 v = vload(x);", MadeUpFailure(proto::VERDICT_COMPILE_ERROR));
  Measure("128-bit loads", "float4 v = vload(x);", MadeUpResult(5), typo);
  End();
  const proto::Finding best = Ask("rms norm").insights().at(0);
  EXPECT_EQ(best.technique(), "vectorise loads and stores");
  EXPECT_EQ(best.attempts(), 3);
  EXPECT_EQ(best.failure_rate(), 0);
  EXPECT_NEAR(best.gain(), 2, 1e-3);
  EXPECT_EQ(best.example().before(), "float v = x[i];");
  EXPECT_THAT(best.example().after(), HasSubstr("float4"));
  EXPECT_EQ(Stats().attempts(), 7);

  const std::vector<Tip> tips = TopTips(ReadAdvice(folder_, NormTask(8192), FakeHopper())->tips,
                                        proto::BOTTLENECK_LATENCY, 2);
  ASSERT_EQ(tips.size(), 2);
  EXPECT_EQ(tips[0].id, fmt::format("insight:{:016x}", best.id()));
  EXPECT_THAT(tips[0].text, testing::ContainsRegex("vectorise.*2.00x.*3 attempts.*RMS norm"));
}

TEST_F(WrittenRun, ShowsItsWinnerForASimilarComputationInTheSameLanguage) {
  Begin("a");
  Measure("Unroll", "#pragma unroll", MadeUpResult(6));
  Measure("Use float4 loads", "float4 v = x4[i];", MadeUpResult(5));
  End();
  const auto winners_for = [&](const Task& task, const proto::Device& device) {
    return ReadAdvice(folder_, task, device).value().past_winners;
  };
  const PastWinner winner = winners_for(NormTask(4096, "1e-6"), FakeHopper()).at(0);
  EXPECT_THAT(winner.file, testing::StartsWith("float4"));
  EXPECT_EQ(winner.idea, "Use float4 loads");
  EXPECT_THAT(winner.situation, HasSubstr("RMS norm"));
  EXPECT_THAT(winners_for(NormTask(8192), FakeHopper()), testing::IsEmpty());
  proto::Device other = FakeHopper();
  other.set_target(proto::TARGET_OPENCL);
  EXPECT_THAT(winners_for(NormTask(4096, "1e-6"), other), testing::IsEmpty());
}

TEST_F(WrittenRun, ShowsNoKernelThatWasBehindItsBaseline) {
  Begin("a");
  Measure("Use float4 loads", "float4 v = x4[i];", MadeUpResult(11));
  End();
  EXPECT_THAT(ReadAdvice(folder_, NormTask(4096, "1e-6"), FakeHopper())->past_winners,
              testing::IsEmpty());
}

TEST_F(WrittenRun, GivesNoTechniqueTheGainOfAWholeRewriteInAPrompt) {
  Begin("a");
  Measure("Use float4 loads, and unroll", "#pragma unroll\nfloat4 v = x4[i];", MadeUpResult(1));
  End();
  EXPECT_NEAR(Ask("rms norm").insights().at(0).gain(), 10, 0.1);
  EXPECT_THAT(ReadAdvice(folder_, NormTask(8192), FakeHopper())->tips, testing::IsEmpty());
}

TEST_F(WrittenRun, HasItsWinnerRecalledForOtherSizesButNotForAnotherComputation) {
  Begin("a");
  Measure("Use float4 loads", "float4 v = x4[i];", MadeUpResult(5));
  End();
  const std::filesystem::path theirs = ThroughAFile();
  const auto recalls = [&](const Task& task) {
    MadeUpSearch search(task, theirs);
    search.Run(4, [](const proto::Proposal&) { return MadeUpResult(5); });
    return std::count_if(search.proposals.begin(), search.proposals.end(), [](const auto& one) {
      return one.kernel().source().starts_with("float4") && one.idea() == "Use float4 loads";
    });
  };
  EXPECT_EQ(recalls(NormTask(8192)), 1);
  EXPECT_EQ(recalls(NormTask(4096, "1e-6")), 0);
}

TEST_F(WrittenRun, LeavesItsGoodPromptsOnceWhateverCrashes) {
  Begin("a");
  AddPrompt("built in", proto::EvolvedPrompt::ORIGIN_TEXTS, 1, 0.1);
  AddPrompt("better", proto::EvolvedPrompt::ORIGIN_EVOLVED, 2, 0.3);
  AddPrompt("worse", proto::EvolvedPrompt::ORIGIN_EVOLVED, 3, 0.05);
  End(/*finish=*/false);
  ASSERT_TRUE(LearnFromAbandonedRuns(folder_, std::chrono::seconds(60)).ok());
  EXPECT_EQ(Stats().prompts(), 2);
  store_ = Store::OpenToWrite(root_ / "a").value();
  Link();
  End();
  const auto offered = ReadAdvice(ThroughAFile(), LongSoftmax(), FakeHopper())->prompts;
  ASSERT_EQ(offered.size(), 1);
  EXPECT_EQ(offered[0].sections().philosophy(), "better");
  EXPECT_EQ(offered[0].prior().children(), 3);
  EXPECT_TRUE(ReadAdvice(folder_, LongSoftmax(), FakeDevice())->prompts.empty());
}

TEST_F(WrittenRun, AdvisesAndRecordsSeveralTasksAtOnce) {
  Begin("a", 3);
  for (int task = 0; task < 3; ++task) {
    while (!knowledge_->AdviceReady(task)) std::this_thread::yield();
  }
  for (int k = 0; k < 900; ++k) {
    Measure("Use float4 loads", "float4 v = x4[i];", MadeUpResult(5), 1, k % 3);
  }
  Append(ResultEvent(2, MadeUpFailure(proto::VERDICT_WRONG), true), 0);
  knowledge_->EndTask(0);
  const auto tips = [&] {
    return knowledge_->AdvisorFor(1).Tips(NormTask(4096), FakeHopper(), {}, 3);
  };
  while (tips().empty()) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  EXPECT_THAT(tips()[0].text, HasSubstr("300 attempts, 0% failed"));
  End();
  EXPECT_EQ(Stats().attempts(), 903);
  EXPECT_EQ(Stats().failures(), 1);
}

TEST_F(WrittenRun, ThatIsLongIsLeftForLaterWhenTimeIsUpAndThenTakenInWhole) {
  Begin("a");
  for (int k = 0; k < 2500; ++k) Measure("Use float4 loads", "float4 v = x4[i];", MadeUpResult(5));
  End(/*finish=*/false);
  const std::chrono::seconds patience(60);
  EXPECT_TRUE(absl::IsCancelled(LearnFromAbandonedRuns(folder_, patience, [] { return true; })));
  EXPECT_EQ(LearnFromAbandonedRuns(folder_, patience), absl::OkStatus());
  EXPECT_EQ(Stats().attempts(), 2501);
  EXPECT_EQ(Ask("rms norm").insights().at(0).attempts(), 2500);
}

TEST_F(WrittenRun, ReflectsOnWhatWasPredictedAndEditsWordsButNoMeasurement) {
  Begin("a");
  MeasureFour(5);
  Begin("b");
  MeasureFour(10);
  answer_ = R"(Vectors paid less here {see above}. ```json
    {"edits": [{"insight": 1, "action": "reword", "text": "load 16 bytes a thread", "reason": "r"},
               {"insight": 1, "action": "scope", "most_length": 5000, "reason": "r"},
               {"insight": 3, "action": "merge", "into": 2, "reason": "r"}]}```)";
  ReflectOnce();
  ASSERT_EQ(prompts_.size(), 1);
  EXPECT_THAT(prompts_[0], testing::ContainsRegex("Insight 1: vectorise[^I]*other searches: "
                                                  "2.00x[^I]*in this search: 1.00x"));
  End(/*finish=*/false);
  store_ = Store::OpenToWrite(root_ / "b").value();
  Link();
  for (int k = 0; k < 3; ++k) ASSERT_TRUE(knowledge_->Reflect(*llm_).ok() && llm_->Tend().ok());
  End();
  EXPECT_EQ(prompts_.size(), 1) << "a resume does not reflect on the same results again";
  EXPECT_EQ(Stats().edits(), 3);

  const proto::QueryReply reply = Ask("rms norm");
  ASSERT_EQ(reply.insights_size(), 2);
  EXPECT_EQ(reply.insights(0).technique(), "load 16 bytes a thread");
  EXPECT_EQ(Ask("vectorize").insights().at(0).id(), reply.insights(0).id());
  EXPECT_THAT(reply.insights(0).when(), testing::EndsWith("only up to a length of 5000"));
  EXPECT_NEAR(reply.insights(0).gain(), std::sqrt(2), 1e-3);
  const proto::InsightEdit& edit = reply.insights(0).edits(0);
  EXPECT_EQ(fmt::format("{} {} {}", edit.model(), edit.run(), edit.call()), "openai:fake b 1");
  EXPECT_EQ(reply.insights(1).attempts(), 4) << "the merged one's are counted in";
  EXPECT_EQ(Ask("rms norm over 8000 columns").insights_size(), 1);
  const auto tips = [&](int columns) {
    return ReadAdvice(ThroughAFile(), NormTask(columns), FakeHopper())->tips.size();
  };
  EXPECT_EQ(tips(4096), 2);
  EXPECT_EQ(tips(8000), 1);

  Lessons reverted;
  for (const auto& one : ReadEdits(*Records::OpenToRead(folder_).value()).value_or(reverted.edits))
    reverted.edits.push_back(Toggled(one));
  ASSERT_TRUE(Learn(*Records::OpenToWrite(folder_, {}).value(), reverted).ok());
  store_ = Store::OpenToWrite(root_ / "b").value();
  Link();
  End();
  EXPECT_EQ(Ask("rms norm").insights_size(), 3) << "the run's log does not bring them back";
  EXPECT_EQ(Ask("rms norm").insights(0).technique(), "vectorise loads and stores");
  EXPECT_EQ(tips(8000), 3);
}

TEST(Reflections, HaveEachUnsoundEditRefusedWithItsCause) {
  proto::ReflectionOrder order;
  for (const auto& [key, length, timed] :
       {std::tuple("a", 8192, 9), std::tuple("b", 8192, 1), std::tuple("c", 128, 1)}) {
    proto::Insight& insight = *order.add_shown();
    insight.set_id(order.shown_size());
    insight.mutable_technique()->set_key(key);
    insight.mutable_situation()->set_row_length(length);
    proto::Evidence& evidence = *insight.add_evidence();
    evidence.set_timed(timed);
    evidence.set_gain_sum(timed * 3000);
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("insight": 2, "action": "retire")", ""},
      {R"("insight": 1, "action": "reword", "text": "work in 4x4 tiles of 16 bytes")", ""},
      {R"("insight": 1, "action": "reword", "text": "load a float4 x, and do 5 xor shuffles")", ""},
      {R"("insight": 1, "action": "reword", "text": "use tiles, for 1.5x")", "states a gain"},
      {R"("insight": 1, "action": "reword", "text": "use tiles, to save 30 %")", "states a gain"},
      {R"("insight": 1, "action": "reword", "text": "use tiles\u001b[2J here")", "one short line"},
      {R"("insight": 1, "action": "reword")", "missing"},
      {R"("insight": 1, "action": "retire")", "well measured"},
      {R"("insight": 1, "action": "scope", "text": "on Mondays", "gain": 3)", "`gain` cannot"},
      {R"("insight": 1, "action": "scope", "most_length": 100)", "leave out all"},
      {R"("insight": 1, "action": "merge", "into": 2)", "different changes"},
      {R"("insight": 1, "action": "merge", "into": 3)", "different workloads"},
      {R"("insight": 1, "action": "merge", "into": 1)", "another insight"},
      {R"("insight": 4, "action": "retire")", "none of those shown"},
      {R"("insight": 2, "action": "delete")", "its action"},
      {R"("insight": 2, "action": "retire"}, {"insight": 2, "action": "retire", "reason": "r")",
       "conflicts"}};
  for (const auto& [fields, cause] : cases) {
    const proto::ReflectionEntry entry =
        ReadReflection(R"({"edits": [{"reason": "r", )" + fields + "}]}", order, {});
    EXPECT_EQ(entry.edits_size(), cause.empty() || cause == "conflicts" ? 1 : 0) << fields;
    EXPECT_THAT(entry.refusals().empty() ? "" : entry.refusals(0), HasSubstr(cause)) << fields;
  }
  order.mutable_shown(1)->mutable_technique()->set_key("a +");
  order.mutable_shown(1)->mutable_evidence(0)->set_gain_sum(-1000);
  EXPECT_THAT(
      ReadReflection(R"({"edits": [{"reason": "r", "insight": 2, "action": "merge", "into": 1}]})",
                     order, {})
          .refusals(),
      testing::ElementsAre(HasSubstr("disagree")));
  for (const char* answer : {"", "none", R"({"edits": 3})", R"({"edits": [{"insight": 2)"}) {
    EXPECT_THAT(ReadReflection(answer, order, {}).refusals(),
                testing::ElementsAre(HasSubstr("no JSON object")));
  }
}

}  // namespace
}  // namespace landrace
