#include "absl/strings/match.h"
#include "emitters/generated.h"
#include "emitters/mutations.h"
#include "generator/generator.h"
#include "knowledge/outline.h"
#include "knowledge/recipes.h"
#include "knowledge/workload.h"
#include "task/files/task_file.h"
#include "tests/knowledge/made_up_searches.h"

namespace landrace {
namespace {

using Recall = KnowledgeTest;

std::vector<std::string> SourcesOf(const MadeUpSearch& search) {
  std::vector<std::string> sources;
  for (const proto::Proposal& proposal : search.proposals)
    sources.push_back(proposal.kernel().source());
  return sources;
}

Genome Fitted(const Task& from, const Genome& genome, const Task& to) {
  const proto::Recipe recipe =
      RecipeOf(from, FakeHopper(), Generate(from, FakeHopper(), genome).value().genome);
  const Genome fitted = FitSchedule(recipe, Fit::kScaled, to, FakeHopper()).value_or(Genome());
  return Generate(to, FakeHopper(), fitted).value().genome;
}

TEST_F(Recall, ReachesTheBestOfAnotherShapeAndOperatorInAThirdOfAColdSearchsEvaluations) {
  MadeUpSearch(LongSoftmax()).Run(80).Teach(folder_);
  const Task unseen = OneLineTask("f32[3000, 40000]", "y = x * rsqrt(mean(x * x, -1))");
  const int64_t cold = MadeUpSearch(unseen).Run(80).FirstWithin(1.03);
  MadeUpSearch warm(unseen, folder_);
  warm.Run(20, MadeUpSoftmaxTime, {"schedule", "recall"});
  EXPECT_EQ(warm.proposals[1].emitter(), "recall");
  EXPECT_THAT(warm.FirstWithin(1.03), testing::AllOf(testing::Gt(0), testing::Le(cold / 3)));
  EXPECT_EQ(warm.proposals[2].arm(), "seed") << "the generator's first guess must not wait long";
}

TEST_F(Recall, CarriesTheTilesOfAProductToOtherSizes) {
  const std::string compute = "y = relu(x @ x.T)";
  const Genome fitted = Fitted(OneLineTask("f32[4096, 1024]", compute),
                               {{"y.engine", "mma"}, {"y.tile_columns", "32"}},
                               OneLineTask("f32[3000, 2048]", compute));
  EXPECT_EQ(fitted.at("y.engine"), "mma");
  EXPECT_EQ(fitted.at("y.tile_columns"), "32");
  const Task growing =
      ParseTask(
          "dims: {n: {range: [1, 4096]}}\ninputs: {x: 'f32[n, 512]', w: 'f32[512, 512]'}\n"
          "compute: y = x @ w\noutputs: [y]",
          "t.yaml")
          .value();
  EXPECT_EQ(Fitted(OneLineTask("f32[4096, 1024]", compute), {{"y.engine", "mma"}}, growing)
                .at("y.engine"),
            "mma");
}

TEST_F(Recall, CarriesTilesToAProductWhoseTermsAreSplit) {
  const Task deep = OneLineTask("f16[16384, 512]", "y = x.T @ x");
  MadeUpSearch(OneLineTask("bf16[2048, 1024]", "y = x @ x.T"))
      .Run(12, [](const proto::Proposal&) { return MadeUpResult(1); })
      .Teach(folder_);
  EXPECT_FALSE(MadeUpSearch(deep, folder_).advice.recipes.empty());
  const Genome fitted =
      Fitted(OneLineTask("bf16[2048, 1024]", "y = x @ x.T"), {{"y.engine", "mma"}}, deep);
  EXPECT_THAT(fitted, testing::Contains(testing::Pair(testing::EndsWith(".engine"), "mma")));
}

TEST_F(Recall, CarriesTermsOnlyToAProductOfTheSameTypesAndPrecision) {
  const auto attention = [](const std::string& type) {
    return OneLineTask(type + "[8, 512, 64]", "y = softmax(x @ x.mT, -1) @ x");
  };
  const Genome split = {{"y.terms", "split_bf16"}};
  EXPECT_EQ(Fitted(attention("f32"), split, attention("f32")).at("y.terms"), "split_bf16");
  EXPECT_EQ(Fitted(attention("f32"), split, attention("bf16")).at("y.terms"), "bf16");
}

TEST_F(Recall, CarriesASplitOfTermsOnlyToTheSameWorkload) {
  const auto split_of = [](const Genome& genome) {
    return *std::ranges::find_if(
        genome, [](const auto& one) { return one.first.ends_with(".split_terms"); });
  };
  const Task deep = OneLineTask("f16[16384, 512]", "y = x.T @ x");
  const auto [name, guess] = split_of(Generate(deep, FakeHopper(), {}).value().genome);
  ASSERT_NE(guess, "2");
  const proto::Recipe recipe =
      RecipeOf(deep, FakeHopper(), Generate(deep, FakeHopper(), {{name, "2"}}).value().genome);
  EXPECT_EQ(FitSchedule(recipe, Fit::kWhole, deep, FakeHopper()).value().at(name), "2");
  EXPECT_EQ(FitSchedule(recipe, Fit::kLiteral, deep, FakeHopper()).value().at(name), guess);
}

TEST_F(Recall, FindsAndExtendsASearchThatIsFiledUnderItsCoarseFacts) {
  const auto even = [](const proto::Proposal&) { return MadeUpResult(1); };
  MadeUpSearch earlier(OneLineTask("f16[16384, 512]", "y = x.T @ x"));
  Lessons lessons = LessonsOf(earlier.Run(6, even).Log("run")).value();
  *lessons.searches[0].mutable_workload() = CoarseWorkload(earlier.task);
  ASSERT_TRUE(Learn(*Records::OpenToWrite(folder_, {}).value(), lessons).ok());
  EXPECT_TRUE(MadeUpSearch(earlier.task, folder_).advice.recipes.at(0).same_workload);
  earlier.Run(12, even).Teach(folder_);
  EXPECT_EQ(Stats().searches(), 1);
  EXPECT_EQ(Stats().attempts(), std::ssize(earlier.proposals));
}

// It likes small tiles and five stages, which the generator does not guess. They must be on 16-bit
// tensor cores.
proto::Result MadeUpTileTime(const proto::Proposal& proposal) {
  std::map<std::string, double> doublings = {{"tile_rows", 5}, {"stages", 5}};
  for (const auto& gene : proposal.genome()) {
    const std::string kind = GeneKind(gene.first);
    if (!doublings.contains(kind)) continue;
    doublings[kind] = std::abs(std::log2(std::stod(gene.second) / (kind == "stages" ? 5 : 64)));
  }
  const std::string& schedule = proposal.schedule();
  const bool native =
      absl::StrContains(schedule, "wgmma in f16") || absl::StrContains(schedule, "wgmma in bf16");
  if (!native) return MadeUpResult(5);
  return MadeUpResult(1 + 0.2 * (doublings["tile_rows"] + doublings["stages"]));
}

TEST_F(Recall, SoonFindsTheTilesThatWonForAnotherProductOrConvolution) {
  using Pair = std::array<const char*, 4>;
  for (const auto& [type, compute, other_type, other_compute] :
       {Pair{"bf16[2048, 1024]", "y = relu(x @ x.T)", "f16[1536, 1536]", "y = x @ x + 1"},
        {"bf16[64, 64, 40, 40]", "y = conv2d(x, x[:, :, :3, :3])", "f16[96, 32, 56, 56]",
         "y = relu(conv2d(x, x[:, :, :5, :5], padding=2))"}}) {
    std::filesystem::remove_all(folder_);
    MadeUpSearch(OneLineTask(type, compute)).Run(80, MadeUpTileTime).Teach(folder_);
    MadeUpSearch cold(OneLineTask(other_type, other_compute));
    const double aim = 1.01 * MadeUpTileTime(cold.Run(80, MadeUpTileTime).Best()).timing().ms();
    MadeUpSearch warm(cold.task, folder_);
    const int64_t most = std::max<int64_t>(cold.FirstWithin(aim) / 3, 4);
    EXPECT_GT(cold.FirstWithin(aim), most) << other_compute;
    EXPECT_THAT(warm.Run(20, MadeUpTileTime).FirstWithin(aim),
                testing::AllOf(testing::Gt(0), testing::Le(most)))
        << other_compute;
  }
}

TEST_F(Recall, BeginsATaskThatItHasSeenWithThatTasksWinner) {
  MadeUpSearch first(LongSoftmax());
  first.Run(12).Teach(folder_);
  MadeUpSearch again(LongSoftmax(), folder_);
  EXPECT_EQ(again.Run(2).proposals[1].kernel().source(), first.Best().kernel().source());
  EXPECT_THAT(again.proposals[1].advice(), testing::ElementsAre(testing::StartsWith("recipe:")));
}

TEST_F(Recall, SoonTriesADesignThatWasOnlyARunnerUpElsewhere) {
  const auto scalar_takes = [](double ms) {
    return [ms](const proto::Proposal& proposal) {
      const auto& genes = proposal.genome();
      const bool scalar = genes.contains("y.vector") && genes.at("y.vector") == "1" &&
                          genes.at("y.residency") == "registers";
      return MadeUpResult(proposal.arm() == "plain" ? 10 : scalar ? ms : 1);
    };
  };
  MadeUpSearch earlier(LongSoftmax(1000));
  earlier.Run(20, scalar_takes(1.05));
  proto::Event event;
  proto::Proposal& scalar = *event.mutable_proposal() = ProposalFrom(
      Generate(earlier.task, FakeHopper(), {{"y.vector", "1"}, {"y.lanes", "64"}, {"y.rows", "4"}})
          .value(),
      proto::TARGET_CUDA);
  scalar.set_id(21);
  earlier.proposals.push_back(scalar);
  earlier.run.Apply(event);
  earlier.run.Apply(ResultEvent(21, MadeUpResult(1.05)));
  earlier.Teach(folder_);
  MadeUpSearch warm(LongSoftmax(1201), folder_);
  const int64_t found = warm.Run(24, scalar_takes(0.5)).FirstWithin(0.6);
  ASSERT_GT(found, 0);
  EXPECT_EQ(warm.proposals[found - 1].emitter(), "recall");
}

TEST_F(Recall, GivesATaskOfManyStagesItsRecipesWithoutAForecast) {
  MadeUpSearch(LongSoftmax(256)).Run(4).Teach(folder_);
  std::string chain = "softmax(x, -1)";
  for (int k = 0; k < 7; ++k) chain = "softmax(" + chain + ".T, -1)";
  MadeUpSearch warm(OneLineTask("f32[256, 256]", "y = " + chain), folder_);
  warm.Run(3, [](const proto::Proposal&) { return MadeUpResult(1); }, {"recall"});
  ASSERT_GT(warm.proposals.size(), 1);
  for (size_t k = 1; k < warm.proposals.size(); ++k) EXPECT_EQ(warm.proposals[k].advice_size(), 1);
}

TEST(Forecasts, FollowThePastUntilTheTasksOwnResultsContradictIt) {
  const auto with = [](const char* lanes) {
    return RecipeOf(LongSoftmax(), FakeHopper(), {{"y.lanes", lanes}}).stages(0);
  };
  PastSearch past{DescribeWorkload(LongSoftmax(40000))};
  for (const auto& [lanes, slowdown] : {std::pair("128", 1.0), std::pair("512", 1.2)}) {
    proto::Sample& sample = past.samples.emplace_back();
    *sample.mutable_stage() = with(lanes);
    sample.set_slowdown(slowdown);
  }
  Forecast forecast(DescribeWorkload(LongSoftmax()), {past});
  Forecast::Probe fewer{ScheduleVector(with("64"))};
  Forecast::Probe more{ScheduleVector(with("1024"))};
  forecast.Update({});
  EXPECT_LT(forecast.Predict(fewer), forecast.Predict(more));
  forecast.AddOwn(ScheduleVector(with("128")));
  forecast.AddOwn(ScheduleVector(with("512")));
  forecast.Update({1.2, 1});
  EXPECT_GT(forecast.Predict(fewer), forecast.Predict(more));
}

TEST_F(Recall, LeavesASearchExactlyAsItWasWhenNothingIsRelevant) {
  const auto alone =
      SourcesOf(MadeUpSearch(LongSoftmax()).Run(50, MadeUpSoftmaxTime, {"schedule"}));
  const auto advised = [&] {
    return SourcesOf(
        MadeUpSearch(LongSoftmax(), folder_).Run(50, MadeUpSoftmaxTime, {"recall", "schedule"}));
  };
  EXPECT_TRUE(advised() == alone);
  MadeUpSearch(OneLineTask("f32[4096, 4096]", "y = x.T")).Run(10).Teach(folder_);
  EXPECT_TRUE(advised() == alone);
}

TEST(Recipes, KeepEachThreadsAndBlocksShareOfARowWhateverItsLengthTypeAndName) {
  const Genome genome = {{"y.residency", "registers"},
                         {"y.cluster", "2"},
                         {"y.lanes", "512"},
                         {"y.stores", "streaming"}};
  const Genome longer = Fitted(LongSoftmax(32768), genome, LongSoftmax(131072));
  EXPECT_THAT(longer, testing::IsSupersetOf(Genome{
                          {"y.residency", "registers"}, {"y.cluster", "8"}, {"y.lanes", "512"}}));
  const Task shorter =
      ParseTask(
          "name: t\ninputs: {a: \"bf16[4096, 8192]\"}\ncompute: p = softmax(a, -1)\noutputs: [p]",
          "t.yaml")
          .value();
  EXPECT_THAT(
      Fitted(LongSoftmax(32768), genome, shorter),
      testing::IsSupersetOf(Genome{
          {"p.cluster", "1"}, {"p.lanes", "128"}, {"p.vector", "8"}, {"p.stores", "streaming"}}));
}

TEST(Recipes, DepartFromTheGeneratorsGuessesForOtherSizesAsTheyDidForTheirOwn) {
  const auto made = [](const Task& task, const Genome& genome) {
    return Generate(task, FakeHopper(), genome).value().genome;
  };
  const Task small = LongSoftmax(1024);
  const Task large = LongSoftmax(4096);
  const auto doubled = [&](const Task& task) {
    return made(task, {{"y.lanes", std::to_string(2 * std::stoi(made(task, {}).at("y.lanes")))},
                       {"y.loads", "streaming"}});
  };
  const proto::Recipe recipe = RecipeOf(small, FakeHopper(), doubled(small));
  EXPECT_EQ(
      made(large, FitSchedule(recipe, Fit::kRelative, large, FakeHopper()).value_or(Genome())),
      doubled(large));
}

TEST(Recipes, KeepTheirChoiceOfALastPassForRowsThatDoNotFitOnTheChip) {
  const auto huge = [](const char* type) { return OneLineTask(type, "y = softmax(x, -1)"); };
  for (const char* pass : {"fold", "map"}) {
    const Genome genome = {{"program.last_pass", pass}};
    EXPECT_EQ(RecipeOf(huge("f32[16, 4000000]"), FakeHopper(), genome).stages_size() > 1,
              pass == std::string("map"));
    EXPECT_THAT(Fitted(huge("f32[16, 4000000]"), genome, huge("f32[8, 6000000]")),
                testing::IsSupersetOf(genome));
  }
}

TEST(Recipes, DoNotFitATaskWithNoStageOfTheirKind) {
  const proto::Recipe recipe = RecipeOf(LongSoftmax(), FakeHopper(), {{"y.lanes", "64"}});
  for (const char* compute : {"y = softmax(x, 0)", "y = exp(x)"}) {
    EXPECT_FALSE(
        FitSchedule(recipe, Fit::kScaled, OneLineTask("f32[4096, 4096]", compute), FakeHopper()));
  }
}

TEST_F(Recall, TrustsAnotherGpuLessAndACpuNotAtAll) {
  MadeUpSearch(LongSoftmax()).Run(10).Teach(folder_);
  proto::Device other = FakeHopper();
  const double own = ReadAdvice(folder_, LongSoftmax(), other).value().recipes.at(0).weight;
  other.set_name("another card");
  EXPECT_THAT(ReadAdvice(folder_, LongSoftmax(), other).value().recipes.at(0).weight,
              testing::AllOf(testing::Gt(0), testing::Lt(own / 2)));
  other.set_is_cpu(true);
  const Advice for_cpu = ReadAdvice(folder_, LongSoftmax(), other).value();
  EXPECT_TRUE(for_cpu.recipes.empty());
  EXPECT_TRUE(for_cpu.precedents.empty());
}

TEST_F(Recall, GivesARecipeLessWeightOnceItHasFailed) {
  MadeUpSearch(LongSoftmax()).Run(30).Teach(folder_);
  MadeUpSearch second(LongSoftmax(32772), folder_);
  const RecalledRecipe before = second.advice.recipes.at(0);
  second.Run(12, [](const proto::Proposal& proposal) {
    return !proposal.advice().empty() ? MadeUpFailure(proto::VERDICT_CRASH)
                                      : MadeUpSoftmaxTime(proposal);
  });
  second.Teach(folder_, "second");
  EXPECT_TRUE(second.Best().advice().empty());
  const Advice after = ReadAdvice(folder_, second.task, FakeHopper()).value();
  const auto same = std::find_if(after.recipes.begin(), after.recipes.end(), [&](const auto& one) {
    return one.recipe.attempt() == before.recipe.attempt();
  });
  ASSERT_NE(same, after.recipes.end());
  EXPECT_LT(same->weight, 0.8 * before.weight);
}

TEST(Lessons, BlameNoChangeForAFailureThatItsBaseHadToo) {
  const auto blamed = [](bool first_guess_fails) {
    MadeUpSearch search(LongSoftmax());
    search.Run(8, [&](const proto::Proposal& proposal) {
      const bool fails = proposal.id() > (first_guess_fails ? 1 : 2);
      return fails ? MadeUpFailure(proto::VERDICT_WRONG) : MadeUpSoftmaxTime(proposal);
    });
    return std::ranges::count_if(
        LessonsOf(search.Log("run")).value().attempts, [](const auto& one) {
          return one.origin().candidate() > 2 && !one.technique().key().empty();
        });
  };
  EXPECT_EQ(blamed(false), 6);
  EXPECT_EQ(blamed(true), 0);
}

TEST_F(Recall, ForgetsAWinnerThatFailsItsConfirmationEvenInACopyOfItsRun) {
  MadeUpSearch search(LongSoftmax());
  search.Run(30).Teach(folder_);
  const uint64_t winner =
      ReadAdvice(folder_, search.task, FakeHopper()).value().recipes.at(0).recipe.attempt();
  search.run.Apply(ResultEvent(search.Best().id(), MadeUpFailure(proto::VERDICT_WRONG), true));
  SearchLog copy = search.Log("run");
  copy.place = "elsewhere";
  ASSERT_TRUE(LearnFrom(*Records::OpenToWrite(folder_, {}).value(), copy).ok());
  const Advice advice = ReadAdvice(folder_, search.task, FakeHopper()).value();
  EXPECT_FALSE(advice.recipes.empty());
  for (const RecalledRecipe& recalled : advice.recipes)
    EXPECT_NE(recalled.recipe.attempt(), winner);
  EXPECT_EQ(Stats().attempts(), 30);
  EXPECT_EQ(Stats().failures(), 1);
}

TEST_F(Recall, MutationsAloneFindWhatAnEarlierSearchFoundSooner) {
  MadeUpSearch earlier(LongSoftmax());
  earlier.Run(100).Teach(folder_);
  const double ms = 1.01 * MadeUpSoftmaxTime(earlier.Best()).timing().ms();
  const auto needed = [&](const std::filesystem::path& knowledge) {
    return MadeUpSearch(LongSoftmax(40000), knowledge)
        .Run(60, MadeUpSoftmaxTime, {"schedule"})
        .FirstWithin(ms);
  };
  EXPECT_THAT(needed(folder_), testing::AllOf(testing::Gt(0), testing::Lt(needed({}))));
}

TEST_F(Recall, SeedsAndMutationsLeanAwayFromWhatFailed) {
  const auto streams = [](const auto& genome) {
    return genome.contains("y.stores") && genome.at("y.stores") == "streaming";
  };
  const MadeUpDevice device = [&](const proto::Proposal& proposal) {
    return streams(proposal.genome()) ? MadeUpFailure(proto::VERDICT_CRASH)
                                      : MadeUpSoftmaxTime(proposal);
  };
  MadeUpSearch(LongSoftmax()).Run(60, device).Teach(folder_);
  MadeUpSearch cold(LongSoftmax(40000));
  MadeUpSearch warm(LongSoftmax(40000), folder_);
  const auto first_to_stream = [&](MadeUpSearch& search) {
    const auto& all = search.Run(25, device, {"schedule"}).proposals;
    return std::find_if(all.begin(), all.end(),
                        [&](const auto& one) { return streams(one.genome()); }) -
           all.begin();
  };
  EXPECT_GT(first_to_stream(warm), first_to_stream(cold));

  const Genes genes = Generate(warm.task, FakeHopper(), {}).value().genes;
  const Leanings leanings = LeaningsFor(warm.advice, warm.task, genes, proto::BOTTLENECK_BANDWIDTH);
  Rng rng(1);
  const auto switches = [&](const Leanings* given) {
    int count = 0;
    for (int k = 0; k < 2000; ++k)
      count += streams(SwitchGene(genes, {}, {}, rng, given).value_or(Genome())) ? 1 : 0;
    return count;
  };
  EXPECT_LT(switches(&leanings), switches(nullptr) / 2);
}

TEST(Leanings, GoByTheEvidenceFromTheParentsBottleneck) {
  Advice advice;
  advice.precedents["stores=streaming|cached"] = {{1, proto::BOTTLENECK_LATENCY, 0.2, 1},
                                                  {2, proto::BOTTLENECK_BANDWIDTH, -0.2, 1}};
  const std::vector<Gene> genes = {{"y.stores", {"cached", "streaming"}}};
  EXPECT_GT(LeaningsFor(advice, LongSoftmax(), genes, proto::BOTTLENECK_LATENCY)[0][1].gain, 0.1);
  EXPECT_LT(LeaningsFor(advice, LongSoftmax(), genes, proto::BOTTLENECK_BANDWIDTH)[0][1].gain,
            -0.1);
}

TEST_F(Recall, StartsAUsersKernelFromTheNearestParamsThatItsNewSizesAllow) {
  ASSERT_TRUE(WriteAtomically(root_ / "k.cl", R"(/* landrace
params: {BLOCK: [16, 32, 64, 128, 256], UNROLL: [1, 2, 4]}
require: [BLOCK <= n]
launch: [{kernel: k, grid: [m], block: [BLOCK], args: [x, y]}]
*/
__kernel void k(__global const float* x, __global float* y) {})")
                  .ok());
  ASSERT_TRUE(WriteAtomically(root_ / "t.yaml",
                              "name: t\ndims: {m: 64, n: 512}\ninputs: {x: \"f32[m, n]\"}\n"
                              "outputs: {y: \"f32[m, n]\"}\nreference: k.cl\n")
                  .ok());
  const MadeUpDevice device = [](const proto::Proposal& proposal) {
    const auto& params = proposal.kernel().params();
    if (params.empty()) return MadeUpResult(10);
    return MadeUpResult(1 + 64.0 / params.at("BLOCK") + std::abs(params.at("UNROLL") - 2));
  };
  MadeUpSearch(LoadTask(root_ / "t.yaml").value(), {}, FakeDevice()).Run(15, device).Teach(folder_);
  MadeUpSearch warm(LoadTask(root_ / "t.yaml", {{"n", 200}}).value(), folder_, FakeDevice());
  const proto::Proposal& first = warm.Run(3, device).proposals[1];
  EXPECT_EQ(first.emitter(), "recall");
  EXPECT_EQ(first.kernel().params().at("BLOCK"), 128);
  EXPECT_EQ(first.kernel().params().at("UNROLL"), 2);
  EXPECT_THAT(Ask("unroll").insights().at(0).technique(), testing::HasSubstr("UNROLL to 2"));
}

}  // namespace
}  // namespace landrace
