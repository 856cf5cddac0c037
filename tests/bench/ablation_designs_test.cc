#include "bench/ablation/designs.h"

#include <gmock/gmock.h>

#include <cmath>

#include "bench/ablation/gene_model.h"
#include "tests/archive/made_up_runs.h"

namespace landrace {
namespace {

Genome Tiled(int rows, int columns, const std::string& loader) {
  return {{"y.rows", std::to_string(rows)},
          {"y.columns", std::to_string(columns)},
          {"y.loader", loader}};
}

// From 16 x 16 by threads, more rows and TMA have each gained, and more columns have lost.
std::vector<GeneModel::Observation> OneGeneResults() {
  return {{Tiled(16, 16, "threads"), 1.3}, {Tiled(32, 16, "threads"), 1.02},
          {Tiled(8, 16, "threads"), 1.7},  {Tiled(16, 32, "threads"), 1.8},
          {Tiled(16, 8, "threads"), 1.6},  {Tiled(16, 16, "tma"), 1}};
}

TEST(GeneModel, ExpectsMostOfTwoGainsTogether) {
  GeneModel model;
  model.Learn(OneGeneResults());
  const std::vector<float> promise =
      model.Promise({Tiled(32, 16, "tma"), Tiled(8, 16, "tma"), Tiled(16, 32, "tma"),
                     Tiled(32, 32, "threads"), Tiled(16, 16, "tma")});
  EXPECT_THAT(std::vector(promise.begin() + 1, promise.end()),
              testing::Each(testing::Lt(promise[0])));
}

TEST(GeneModel, ExpectsLittleOfWhatIsAlreadyAwaited) {
  const Genome far = Tiled(128, 16, "async");
  std::vector<GeneModel::Observation> results = OneGeneResults();
  GeneModel model;
  model.Learn(results);
  const float before = model.Promise({far})[0];
  results.push_back({far});
  model.Learn(results);
  EXPECT_LT(model.Promise({far})[0], before / 2);
}

TEST(GeneModel, TakesGenesThatOnlySomeGenomesHave) {
  std::vector<GeneModel::Observation> results = OneGeneResults();
  GeneModel model;
  model.Learn(results);
  results.push_back({{{"z.lanes", "0"}}, 1.0});
  results.push_back({{{"z.lanes", "inf"}}, 4.0});
  model.Learn(results);
  for (const float promise : model.Promise({{{"z.lanes", "1"}}, {{"w.steps", "2"}}, {}})) {
    EXPECT_GT(promise, 0);
  }
}

// After a first result of 1 ms, the arms "even" and "odd" take turns with these times.
TaskState AfterTurns(double even_ms, double odd_ms, const std::string& even = "even") {
  std::vector<proto::Event> events(2);
  events[0].mutable_settings();
  events[1].mutable_task_added();
  events.push_back(BindingEvent());
  for (int64_t id = 1; id <= 41; ++id) {
    events.push_back(ProposalEvent(id));
    if (id % 2 == 0) events.back().mutable_proposal()->set_arm(even);
    events.push_back(ResultEvent(id, MadeUpResult(id == 1 ? 1 : id % 2 == 0 ? even_ms : odd_ms)));
  }
  RunState run;
  for (const proto::Event& event : events) EXPECT_EQ(run.Apply(event), absl::OkStatus());
  return run.tasks()[0];
}

TEST(DenseBandit, PrefersNearMissesWhereTheProductsBanditSeesNothing) {
  const TaskState state = AfterTurns(1.01, 1.5);
  EXPECT_EQ(state.Advantage("test/even"), state.Advantage("test/odd"));
  EXPECT_GT(DenseAdvantage(state, "test/even"), 3);
  EXPECT_EQ(DenseAdvantage(state, "test/odd"), 0.1);
  EXPECT_NEAR(DenseAdvantage(state, "test/untried"), 1, 1e-9);
  EXPECT_NEAR(DenseAdvantage(AfterTurns(1.01, 1.01), "test/odd"), 1, 1e-9);
}

TEST(PooledBandit, JudgesTheSmallArmsTogether) {
  const TaskState state = AfterTurns(1.01, 1.5, "neighbour");
  EXPECT_GT(PooledAdvantage(state, "test/neighbour"), 3);
  EXPECT_EQ(PooledAdvantage(state, "test/odd"), 0.1);
  EXPECT_EQ(PooledAdvantage(state, "test/untried"), 0.1);
}

}  // namespace
}  // namespace landrace
