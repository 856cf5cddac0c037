#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "archive/content_hash.h"
#include "bench/ablation/methods.h"
#include "bench/knowledge/arm_figures.h"
#include "bench/knowledge/nearest.h"
#include "bench/knowledge/workloads.h"
#include "emitters/generated.h"
#include "generator/generator.h"
#include "knowledge/learning.h"
#include "knowledge/recipes.h"
#include "knowledge/workload.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"

namespace landrace {
namespace {

constexpr char kContractions[] = "bench/knowledge/training_contractions.yaml";
constexpr char kUnseen[] = "bench/ablation/tasks.yaml";
constexpr int kEvaluations = 40;

// A kernel's time follows from its hash. None comes near the best known, so no search stops early.
class MadeUpHopper final : public BenchDevice {
 public:
  explicit MadeUpHopper(const std::string& name = "first model") { device_.set_name(name); }

  const proto::Device& device() const override { return device_; }
  double BestKnownMs(const Workload& /*workload*/) override { return 0.5; }
  Measured Measure(const Workload& workload, const proto::Kernel& kernel,
                   const std::string& /*ledger*/) override {
    if (kernel.source() == workload.anchor->source()) return AlreadyMeasured(MadeUpResult(10));
    Rng rng(SourceHash(kernel));
    return AlreadyMeasured(MadeUpResult(1 + DrawBelow(1'000'000, rng) * 1e-6));
  }

 private:
  proto::Device device_ = FakeHopper();
};

std::deque<Workload> TasksIn(const std::string& files, const std::string& only = "") {
  return ReadWorkloads(files, FakeHopper(), only).value();
}

std::vector<uint64_t> KernelsOf(const BenchedSearch& search) {
  std::vector<uint64_t> kernels;
  for (const proto::Proposal& proposal : search.proposals) {
    kernels.push_back(SourceHash(proposal.kernel()));
  }
  return kernels;
}

int RecallsOf(const BenchedSearch& search) {
  return static_cast<int>(
      std::ranges::count(search.proposals, "recall", &proto::Proposal::emitter));
}

TEST(TrainingContractions, AreWrittenForHopperWithSpacesThatOutlastASearch) {
  const std::deque<Workload> tasks = TasksIn(kContractions);
  EXPECT_EQ(tasks.size(), 16);
  for (const Workload& workload : tasks) {
    const auto guess = Generate(workload.task, FakeHopper(), {});
    ASSERT_TRUE(guess.ok()) << workload.key << guess.status();
    EXPECT_NE(guess->source, workload.anchor->source()) << workload.key;
    MadeUpHopper device;
    EXPECT_EQ(RunBenchedSearch(device, workload, {.evaluations = 100}).value().proposals.size(),
              100)
        << workload.key;
  }
}

TEST(TrainingTasks, HaveNeitherTheNameNorTheSizesOfAnUnseenTask) {
  const auto shapes_of = [](const Task& task) {
    std::multiset<std::vector<int64_t>> shapes;
    for (const TaskInput& input : task.inputs) {
      shapes.emplace(input.type.shape.begin(), input.type.shape.end());
    }
    return shapes;
  };
  const std::deque<Workload> unseen = TasksIn(kUnseen);
  for (const Workload& taught :
       TasksIn(std::string("bench/knowledge/training.yaml,") + kContractions)) {
    for (const Workload& measured : unseen) {
      EXPECT_NE(taught.task.name, measured.task.name);
      EXPECT_NE(shapes_of(taught.task), shapes_of(measured.task)) << taught.key;
    }
  }
}

class KnowledgeArms : public testing::Test {
 protected:
  Lessons Train(const std::string& task, const std::string& model = "first model") {
    MadeUpHopper device(model);
    const Workload workload = TasksIn(kContractions, task)[0];
    const auto search = RunBenchedSearch(device, workload, {.evaluations = kEvaluations});
    const Lessons lessons = search.value().Teach(workload.task).value();
    EXPECT_TRUE(Learn(*records_, lessons).ok());
    return lessons;
  }

  SearchedArms Search(const std::string& model = "first model") {
    MadeUpHopper device(model);
    return SearchArms(device, unseen_, *records_, {kEvaluations, 2}).value();
  }

  const Workload unseen_ = TasksIn(kUnseen, "linear_gelu_bf16")[0];
  const std::unique_ptr<PrivateFolder> folder_ = PrivateFolder::Create().value();
  const std::unique_ptr<Records> records_ =
      Records::OpenToWrite(folder_->path() / "knowledge", std::chrono::seconds(1)).value();
};

TEST_F(KnowledgeArms, NearestAddsOneFittedGenomeToTheColdOpening) {
  Train("alexnet_classifier_relu_tf32");
  const proto::Recipe best = Train("smollm_swiglu_bf16").searches[0].recipes(0);
  const SearchedArms arms = Search();
  EXPECT_EQ(arms.nearest_task, "smollm_swiglu_bf16");
  const Genome fitted = FitSchedule(best, Fit::kRelative, unseen_.task, FakeHopper()).value();
  const uint64_t recalled = SourceHash(
      ProposalFrom(Generate(unseen_.task, FakeHopper(), fitted).value(), proto::TARGET_CUDA)
          .kernel());

  const BenchedSearch& cold = arms.searches[kColdArm][0];
  std::vector<uint64_t> opening = KernelsOf(cold);
  opening.resize(std::ranges::count_if(cold.proposals, &proto::Proposal::opening));
  ASSERT_GT(opening.size(), 5);
  std::erase(opening, recalled);
  opening.insert(opening.begin() + 1, recalled);
  for (const BenchedSearch& search : arms.searches[kNearestArm]) {
    const std::vector<uint64_t> kernels = KernelsOf(search);
    ASSERT_EQ(kernels.size(), kEvaluations);
    EXPECT_TRUE(std::equal(opening.begin(), opening.end(), kernels.begin()));
    EXPECT_EQ(RecallsOf(search), 1);
  }
  EXPECT_GT(RecallsOf(arms.searches[kWarmArm][0]), 1);
}

TEST_F(KnowledgeArms, NearestHasNoOtherAdvice) {
  Train("smollm_swiglu_bf16");
  const Advice all = ReadAdvice(*records_, unseen_.task, MadeUpHopper().device()).value();
  ASSERT_FALSE(all.past.empty() || all.precedents.empty() || all.recipes.size() < 2);
  const Advice cut = CutToNearest(all, *records_, unseen_.task).value().advice;
  ASSERT_EQ(cut.recipes.size(), 1);
  EXPECT_EQ(cut.recipes[0].recipe.slowdown(), 1);
  EXPECT_TRUE(cut.past.empty() && cut.precedents.empty() && cut.tips.empty());
}

TEST_F(KnowledgeArms, WithNothingToRecallAllAreTheAblationsSearch) {
  const SearchedArms arms = Search();
  MadeUpHopper device;
  for (const int seed : {0, 1}) {
    const auto ablation =
        RunBenchedSearch(device, unseen_, PlanOf(kMapElites, seed, {kEvaluations}));
    for (const std::vector<BenchedSearch>& arm : arms.searches) {
      EXPECT_EQ(KernelsOf(arm[seed]), KernelsOf(ablation.value()));
    }
  }
  const WarmJson nearest = DescribeArms("task", arms)["nearest"];
  EXPECT_TRUE(nearest["task"].is_null() && nearest["schedule"].is_null());
}

TEST_F(KnowledgeArms, RecallFromAnotherModel) {
  Train("smollm_swiglu_bf16");
  const SearchedArms arms = Search("second model");
  EXPECT_GT(RecallsOf(arms.searches[kWarmArm][0]), 1);
  EXPECT_EQ(RecallsOf(arms.searches[kNearestArm][0]), 1);
}

TEST_F(KnowledgeArms, OneTasksSearchesOnTwoModelsAreBothKept) {
  Train("smollm_swiglu_bf16");
  Train("smollm_swiglu_bf16", "second model");
  EXPECT_EQ(records_->Stats().value().searches(), 2);
}

WarmJson TaskNeeding(const std::vector<int>& cold, const std::vector<int>& warm,
                     const std::vector<int>& nearest) {
  const auto arm = [](const std::vector<int>& needed) {
    return WarmJson{{"evaluations", needed}, {"final_slowdown", std::vector(needed.size(), 1.03)}};
  };
  return {{"cold", arm(cold)}, {"warm", arm(warm)}, {"nearest", arm(nearest)}};
}

TEST(RatiosOfArms, HaveIntervalsOverTheTasksGeometricMeans) {
  // Warm over cold is 1/2, 1/4 and 1/8, so the standard error is a doubling over the root of 3.
  const WarmJson ratios =
      RatiosOfArms({TaskNeeding({8, 32}, {8, 8}, {4, 16}), TaskNeeding({16, 16}, {4, 4}, {8, 8}),
                    TaskNeeding({64, 16}, {2, 8}, {32, 8})});
  const double margin = std::exp2(4.3027 / std::sqrt(3));
  const WarmJson& warm = ratios["warm_over_cold"]["evaluations"];
  EXPECT_NEAR(warm["mean"], 0.25, 1e-9);
  EXPECT_NEAR(warm["low"], 0.25 / margin, 1e-9);
  EXPECT_NEAR(warm["high"], 0.25 * margin, 1e-9);
  EXPECT_NEAR(ratios["nearest_over_cold"]["evaluations"]["high"], 0.5, 1e-9);
  EXPECT_NEAR(ratios["warm_over_nearest"]["evaluations"]["high"], 0.5 * margin, 1e-9);
  EXPECT_NEAR(ratios["warm_over_cold"]["final_slowdown"]["mean"], 1, 1e-9);
}

TEST(RatiosOfArms, OfALoneTaskHaveIntervalsOverItsSeedsIfItHasSeveral) {
  const WarmJson seeds = RatiosOfArms({TaskNeeding({8, 8, 8}, {4, 2, 1}, {8, 8, 8})});
  EXPECT_NEAR(seeds["warm_over_cold"]["evaluations"]["high"],
              0.25 * std::exp2(4.3027 / std::sqrt(3)), 1e-9);
  EXPECT_EQ(RatiosOfArms({TaskNeeding({8}, {4}, {8})})["warm_over_cold"]["evaluations"].dump(),
            R"({"mean":0.5,"low":null,"high":null})");
}

}  // namespace
}  // namespace landrace
