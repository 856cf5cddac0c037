#include <gmock/gmock.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "archive/content_hash.h"
#include "bench/ablation/methods.h"
#include "bench/knowledge/workloads.h"
#include "emitters/generated.h"
#include "emitters/mutations.h"
#include "generator/task_generator.h"
#include "tests/archive/made_up_runs.h"
#include "tests/fake_devices.h"

namespace landrace {
namespace {

// A kernel's time and cell follow from its hash, its ledger and the salt.
class HashedDevice final : public BenchDevice {
 public:
  explicit HashedDevice(uint64_t salt = 0) : salt_(salt) {}

  const proto::Device& device() const override { return device_; }
  double BestKnownMs(const Workload& /*workload*/) override { return 0.5; }
  Measured Measure(const Workload& workload, const proto::Kernel& kernel,
                   const std::string& ledger) override {
    const std::lock_guard lock(mutex_);
    ++requests[ledger];
    if (kernel.source() == workload.anchor->source()) return AlreadyMeasured(MadeUpResult(10));
    Rng rng(SourceHash(kernel) + ContentHash(ledger) + salt_);
    const double ms = 1 + DrawBelow(1'000'000, rng) * 1e-6;
    return AlreadyMeasured(MadeUpResult(ms, DrawBelow(4, rng)));
  }

  std::map<std::string, int> requests;  // By ledger.

 private:
  const proto::Device device_ = FakeHopper();
  uint64_t salt_;
  std::mutex mutex_;
};

const std::deque<Workload>& AblationTasks() {
  static const auto tasks = ReadWorkloads("bench/ablation/tasks.yaml", FakeHopper()).value();
  return tasks;
}

BenchedSearch Searched(SearchMethod method, int seed, SearchAllowance allowance = {100},
                       uint64_t salt = 0) {
  HashedDevice device(salt);
  return RunBenchedSearch(device, AblationTasks()[0], PlanOf(method, seed, allowance)).value();
}

std::vector<uint64_t> SourcesOf(const BenchedSearch& search, bool only_opening = false) {
  std::vector<uint64_t> sources;
  for (const proto::Candidate& candidate : search.state().candidates()) {
    if (candidate.opening() || !only_opening) sources.push_back(candidate.source_hash());
  }
  return sources;
}

TEST(AblationTasks, AreTenOrMoreWithSpacesThatOutlastASearch) {
  EXPECT_GE(AblationTasks().size(), 10);
  for (const Workload& workload : AblationTasks()) {
    HashedDevice device;
    const auto search = RunBenchedSearch(device, workload, PlanOf(kRandomSampling, 0, {100}));
    EXPECT_EQ(search.value().proposals.size(), 100) << workload.key;
    EXPECT_EQ(search.value().proposals.back().arm(), "sample") << workload.key;
  }
}

TEST(AblationMethods, ShareTheOpeningAndTheCountAndThenDiffer) {
  const std::vector<uint64_t> opening = SourcesOf(Searched(kMapElites, 0), true);
  ASSERT_GT(opening.size(), 5);
  std::set<std::vector<std::vector<uint64_t>>> courses;
  for (int number = 0; number < std::ssize(kMethodNames); ++number) {
    const auto method = static_cast<SearchMethod>(number);
    const std::vector<uint64_t> sources = SourcesOf(Searched(method, 1));
    EXPECT_EQ(std::set(sources.begin(), sources.end()).size(), 100) << kMethodNames[method];
    EXPECT_TRUE(std::equal(opening.begin(), opening.end(), sources.begin()));
    EXPECT_EQ(SourcesOf(Searched(method, 1)), sources);
    // So a longer run replays all that a shorter one recorded.
    EXPECT_EQ(SourcesOf(Searched(method, 1, {50})),
              std::vector(sources.begin(), sources.begin() + 50));
    const std::vector<uint64_t> other_seed = SourcesOf(Searched(method, 2));
    EXPECT_NE(other_seed, sources);
    courses.insert(std::vector{sources, other_seed});
  }
  EXPECT_EQ(courses.size(), kMethodNames.size());
}

TEST(AblationMethods, MapElitesHasTheProductsDefaults) {
  EXPECT_EQ(PlanOf(kMapElites, 0, {}).archive.DebugString(),
            DefaultArchiveSettings().DebugString());
}

TEST(AblationMethods, SamplingIgnoresTheResults) {
  for (const SearchMethod method : {kRandomSampling, kGuidedSampling}) {
    EXPECT_EQ(SourcesOf(Searched(method, 0, {60}, 1)), SourcesOf(Searched(method, 0, {60}, 2)));
  }
}

TEST(AblationMethods, GuidedSamplingSpendsFewerDrawsOnAProductWithoutTiles) {
  const auto untiled = [](SearchMethod method) {
    return std::ranges::count_if(Searched(method, 0).proposals, [](const proto::Proposal& one) {
      return !one.opening() && one.genome().at("program.products") != "tiles";
    });
  };
  EXPECT_LT(3 * untiled(kGuidedSampling), untiled(kRandomSampling));
}

// All that one change of one gene makes of a kernel.
std::set<uint64_t> SourcesNextTo(const proto::Proposal& centre) {
  TaskGenerator generator(AblationTasks()[0].task, FakeHopper());
  const Genes genes = generator.GenesOf({centre.genome().begin(), centre.genome().end()});
  std::set<uint64_t> sources;
  for (int gene = 0; gene < std::ssize(genes); ++gene) {
    for (int value = 0; value < std::ssize(genes[gene].values); ++value) {
      for (const bool follow : {false, true}) {
        const auto next = generator.Generate(WithValue(genes, gene, value, follow));
        if (value == genes[gene].chosen || !next.ok()) continue;
        sources.insert(SourceHash(ProposalFrom(*next, proto::TARGET_CUDA).kernel()));
      }
    }
  }
  return sources;
}

TEST(AblationMethods, HillClimbingChangesOneGeneOfTheFittestKernelThatHasAChangeLeft) {
  const BenchedSearch search = Searched(kHillClimbing, 0, {.evaluations = 100, .in_flight = 1});
  const TaskState& state = search.state();
  std::map<int64_t, std::set<uint64_t>> next_to;
  const auto neighbours = [&](int64_t id) -> const std::set<uint64_t>& {
    if (!next_to.contains(id)) next_to[id] = SourcesNextTo(search.proposals[id - 1]);
    return next_to[id];
  };
  std::set<uint64_t> tried;
  for (const proto::Candidate& child : state.candidates()) {
    if (!child.opening()) {
      ASSERT_NE(child.parent(), 0);
      EXPECT_TRUE(neighbours(child.parent()).contains(child.source_hash())) << child.id();
      const double parent_ms = state.Find(child.parent())->search().timing().ms();
      for (int64_t other = 1; other < child.id(); ++other) {
        if (state.Find(other)->search().timing().ms() >= parent_ms) continue;
        EXPECT_TRUE(std::ranges::includes(tried, neighbours(other))) << child.id();
      }
    }
    tried.insert(child.source_hash());
  }
  EXPECT_GT(next_to.size(), 1);
}

TEST(AblationMethods, CountTheTriesAndGainsOfEachArmAfterTheOpening) {
  HashedDevice device;
  const TaskCourses task = RunMethods(device, AblationTasks()[0], {60, 1}, false).value();
  const SearchCourse& course = task.courses[kRandomSampling][0];
  int gains = 0;
  for (int k = task.opening; k < 60; ++k)
    gains += course.best_ms[k] < 0.99 * course.best_ms[k - 1] ? 1 : 0;
  ASSERT_GT(gains, 0);
  EXPECT_EQ(course.arms.at("sample").tries, 60 - task.opening);
  EXPECT_EQ(course.arms.at("sample").gains, gains);
}

TEST(AblationMethods, ShareMeasurementsUnlessLive) {
  HashedDevice shared;
  const TaskCourses replayed = RunMethods(shared, AblationTasks()[0], {3, 2}, false).value();
  EXPECT_THAT(shared.requests, testing::ElementsAre(testing::Pair("", 60)));
  EXPECT_EQ(replayed.kernels, 3);
  EXPECT_EQ(replayed.best_known_ms, 0.5);

  HashedDevice apart;
  const TaskCourses live = RunMethods(apart, AblationTasks()[0], {3, 2}, true).value();
  EXPECT_THAT(apart.requests, testing::Each(testing::Pair(testing::Ne(""), 3)));
  std::set<double> finals;
  for (const std::vector<SearchCourse>& seeds : live.courses) {
    for (const SearchCourse& course : seeds) finals.insert(course.best_ms.back());
  }
  EXPECT_EQ(finals.size(), 12);
  EXPECT_EQ(live.best_known_ms, *finals.begin());
}

}  // namespace
}  // namespace landrace
