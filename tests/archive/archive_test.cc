#include <gmock/gmock.h>

#include <cmath>
#include <limits>
#include <map>

#include "archive/fitness.h"
#include "archive/selection.h"
#include "tests/archive/made_up_runs.h"

namespace landrace {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kWorkAxis = 3;

proto::ArchiveSettings Selecting(proto::Selection selection, int islands = 0, int migration = 0) {
  proto::ArchiveSettings settings;
  settings.set_selection(selection);
  settings.set_islands(islands);
  settings.set_migration_interval(migration);
  settings.set_no_gradients(true);
  return settings;
}

double ShareOfDraws(const Archive& archive, int64_t id) {
  constexpr int kDraws = 4000;
  Rng rng(1);
  int count = 0;
  for (int i = 0; i < kDraws; ++i) count += SelectParent(archive, rng).value().id == id ? 1 : 0;
  return static_cast<double>(count) / kDraws;
}

TEST(Descriptors, ReadEachAxisFromRawFeatures) {
  const Descriptors descriptors;
  const auto levels = [&](const proto::Features& features) {
    return descriptors.Levels(descriptors.CellOf(features).value());
  };
  proto::Features features;
  features.set_launches(5);
  features.set_passes(6);
  features.set_work_per_thread(1);
  EXPECT_THAT(levels(features), ElementsAre(0, 0, 0, 0));
  features.set_passes(1.1);
  features.set_widest_access_elements(4);
  features.set_block_barriers(true);
  features.set_shared_bytes(128);
  features.set_work_per_thread(8);
  EXPECT_THAT(levels(features), ElementsAre(1, 1, 1, 1));
  features.set_launches(1);
  features.set_widest_access_elements(1);
  features.set_shared_bytes(16384);
  features.set_warp_primitives(true);
  features.set_work_per_thread(16);
  EXPECT_THAT(levels(features), ElementsAre(2, 2, 2, 2));
  features.set_widest_access_elements(8);
  features.set_tensor_cores(true);
  features.set_grid_wide(true);
  features.set_work_per_thread(4096);
  EXPECT_THAT(levels(features), ElementsAre(3, 3, 3, 3));
}

TEST(Descriptors, RefuseUnknownAndRepeatedAxes) {
  EXPECT_TRUE(absl::IsInvalidArgument(Descriptors::Named({"memroy"}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(Descriptors::Named({"work", "work"}).status()));
  EXPECT_EQ(Descriptors::Named({"work", "registers"})->rank(), 2);
}

TEST(Archive, HoldsTheFastestOfEachCellLikeASimpleModel) {
  Rng rng(3);
  MadeUpRun run;
  std::map<int, std::pair<double, int64_t>> model;
  for (int i = 0; i < 500; ++i) {
    const int work = DrawBelow(4, rng);
    const double ms = std::pow(1.01, DrawBelow(400, rng));
    if (DrawChance(0.3, rng)) {
      run.Evaluate(MadeUpFailure(proto::VERDICT_WRONG));
      continue;
    }
    const std::pair<double, int64_t> entry = {ms, run.Evaluate(MadeUpResult(ms, work))};
    model[work] = model.contains(work) ? std::min(model[work], entry) : entry;
    ASSERT_EQ(run.archive().Elites().size(), model.size());
    for (const proto::Elite& elite : run.archive().Elites()) {
      ASSERT_EQ(elite.id(),
                model[run.archive().descriptors().Level(elite.cell(), kWorkAxis)].second);
    }
  }
}

TEST(Archive, GivesNoCellToAFailureOrANaN) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  MadeUpRun run;
  for (const auto verdict :
       {proto::VERDICT_WRONG, proto::VERDICT_COMPILE_ERROR, proto::VERDICT_CRASH,
        proto::VERDICT_TIMEOUT, proto::VERDICT_REFUSED}) {
    run.Evaluate(MadeUpFailure(verdict));
  }
  for (const double ms : {nan, 0.0, -1.0, std::numeric_limits<double>::infinity()}) {
    run.Evaluate(MadeUpResult(ms));
  }
  proto::Result no_descriptor = MadeUpResult(1);
  no_descriptor.mutable_features()->set_passes(nan);
  run.Evaluate(no_descriptor);
  proto::Result no_anchor = MadeUpResult(1);
  no_anchor.clear_anchor();
  run.Evaluate(no_anchor);
  EXPECT_EQ(run.task().evaluations(), 11);
  EXPECT_THAT(run.EliteIds(), IsEmpty());
  EXPECT_THAT(run.task().Fittest(3), IsEmpty());
  EXPECT_EQ(run.task().Leader(), nullptr);
}

TEST(Archive, NeedsAChallengerToLeadByMoreThanTheNoise) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(1.00, 0, 0.02));
  run.Evaluate(MadeUpResult(0.98, 0, 0.02));
  EXPECT_THAT(run.EliteIds(), ElementsAre(1));
  run.Evaluate(MadeUpResult(0.96, 0, 0.02));
  EXPECT_THAT(run.EliteIds(), ElementsAre(3));
}

TEST(Archive, ComparesCardsThroughTheAnchor) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(1));
  proto::Result on_slow_card = MadeUpResult(1.5);
  on_slow_card.mutable_anchor()->set_ms(20);
  run.Evaluate(on_slow_card);
  EXPECT_THAT(run.EliteIds(), ElementsAre(2));
}

TEST(Archive, LetsOnlyAKernelThatPassedEveryFamilyLead) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(2));
  proto::Result unproven = MadeUpResult(1);
  unproven.set_all_families(false);
  run.Evaluate(unproven);
  EXPECT_EQ(run.task().Leader()->id(), 1);
  run.Apply(ResultEvent(2, MadeUpResult(1), /*again=*/true));
  EXPECT_EQ(run.task().Leader()->id(), 2);
}

TEST(Archive, GivesTheCellOfAnEliteThatFailsLaterToTheNextBest) {
  MadeUpRun run;
  for (const double ms : {3, 1, 2}) run.Evaluate(MadeUpResult(ms));
  run.Apply(ResultEvent(2, MadeUpFailure(proto::VERDICT_CRASH), /*again=*/true));
  EXPECT_THAT(run.EliteIds(), ElementsAre(3));
  EXPECT_EQ(run.task().Leader()->id(), 3);
  EXPECT_EQ(run.task().Find(2)->verdict(), proto::VERDICT_CRASH);
  EXPECT_EQ(run.task().evaluations(), 3);
}

TEST(Archive, CondemnsEverySourceOfABinaryThatWasOnceWrong) {
  MadeUpRun run;
  proto::Result lucky = MadeUpResult(1);
  lucky.mutable_features()->set_binary_hash(7);
  proto::Result caught = lucky;
  caught.set_verdict(proto::VERDICT_WRONG);
  for (const auto& result : {MadeUpResult(5), lucky, caught, lucky}) run.Evaluate(result);
  EXPECT_THAT(run.EliteIds(), ElementsAre(1));
  EXPECT_EQ(run.task().Find(2)->verdict(), proto::VERDICT_WRONG);
  EXPECT_EQ(run.task().Find(4)->verdict(), proto::VERDICT_WRONG);
}

TEST(Archive, RefusesASecondResultForOneCandidate) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(2));
  EXPECT_FALSE(run.state.Apply(ResultEvent(1, MadeUpResult(1))).ok());
  EXPECT_EQ(Fitness(run.task().Leader()->search()), 5);
}

TEST(Archive, IsFilledAgainFromRawFeaturesWhenItsAxesChange) {
  MadeUpRun run;
  run.Evaluate(MadeUpResult(2, 0));
  run.Evaluate(MadeUpResult(1, 3));
  EXPECT_THAT(run.EliteIds(), ElementsAre(2, 1));
  proto::Event event;
  event.mutable_settings()->mutable_archive()->add_axes("memory");
  run.Apply(event);
  EXPECT_THAT(run.EliteIds(), ElementsAre(2));
}

TEST(Selection, IsEvenOrByFitnessAsConfigured) {
  std::map<proto::Selection, double> share;
  for (const auto selection : {proto::SELECTION_UNIFORM, proto::SELECTION_FITNESS}) {
    MadeUpRun run(Selecting(selection));
    run.Evaluate(MadeUpResult(1, 0));
    run.Evaluate(MadeUpResult(2, 1));
    share[selection] = ShareOfDraws(run.archive(), 1);
  }
  EXPECT_NEAR(share[proto::SELECTION_UNIFORM], 0.5, 0.04);
  EXPECT_GT(share[proto::SELECTION_FITNESS], 0.8);
}

TEST(Selection, ByCuriosityFavoursTheParentWhoseChildrenGotIn) {
  MadeUpRun run(Selecting(proto::SELECTION_CURIOSITY));
  const int64_t barren = run.Evaluate(MadeUpResult(1, 0));
  const int64_t fertile = run.Evaluate(MadeUpResult(5, 1));
  for (const double ms : {4, 3}) {
    run.Evaluate(MadeUpFailure(proto::VERDICT_WRONG), barren);
    run.Evaluate(MadeUpResult(ms, 2), fertile);
  }
  EXPECT_GT(ShareOfDraws(run.archive(), fertile), 5 * ShareOfDraws(run.archive(), barren));
}

TEST(Islands, TakeTheirOwnChildrenInWhateverOrderResultsCome) {
  MadeUpRun run(Selecting(proto::SELECTION_ISLANDS, 3));
  for (int id = 1; id <= 3; ++id) run.Apply(ProposalEvent(id, 0, id - 1));
  for (const int id : {3, 1, 2}) run.Apply(ResultEvent(id, MadeUpResult(id)));
  Rng rng(1);
  for (int i = 0; i < 50; ++i) {
    const Parent parent = SelectParent(run.archive(), rng).value();
    EXPECT_EQ(parent.id, parent.island + 1);
  }
  EXPECT_NEAR(ShareOfDraws(run.archive(), 3), 1.0 / 3, 0.04);
}

TEST(Islands, PassTheirBestOneStepRoundTheRingAtEachMigration) {
  MadeUpRun run(Selecting(proto::SELECTION_ISLANDS, 3, 3));
  const auto best_on = [&](int island) { return run.archive().islands()[island].Best()->id(); };
  for (int island = 0; island < 3; ++island) run.Evaluate(MadeUpResult(1 + island), 0, island);
  EXPECT_THAT((std::vector{best_on(0), best_on(1), best_on(2)}), ElementsAre(1, 1, 2));
  run.Apply(ResultEvent(1, MadeUpFailure(proto::VERDICT_WRONG), /*again=*/true));
  EXPECT_EQ(run.archive().islands()[0].Best(), nullptr);
  EXPECT_EQ(best_on(1), 2);
}

TEST(Gradients, WeighGainImprovementAndEmptyCells) {
  MadeUpRun run;
  const int64_t parent = run.Evaluate(MadeUpResult(2, 0));
  const Cell cell = run.archive().CellOf(*run.task().Find(parent)).value();
  EXPECT_DOUBLE_EQ(run.archive().GradientAt(0, cell)[kWorkAxis], 0.2);
  run.Evaluate(MadeUpResult(1, 1), parent);
  run.Evaluate(MadeUpResult(2.5, 1), parent);
  const double gain = (std::log(2) + std::log(0.8)) / 2;
  const double pull = (1.0 / 2 + 1.0 / 3) / (1 + 1.0 / 2 + 1.0 / 3);
  EXPECT_NEAR(run.archive().GradientAt(0, cell)[kWorkAxis], 0.4 * gain + 0.4 * 0.5 + 0.2 * pull,
              1e-12);
}

TEST(Gradients, PointAwayFromMovesThatLost) {
  MadeUpRun run;
  const int64_t parent = run.Evaluate(MadeUpResult(1, 1));
  run.Evaluate(MadeUpResult(3, 2), parent);
  const Cell cell = run.archive().CellOf(*run.task().Find(parent)).value();
  EXPECT_LT(run.archive().GradientAt(0, cell)[kWorkAxis], -0.3);
}

TEST(Gradients, SteerTheChoiceOfParent) {
  std::map<bool, double> share;
  for (const bool steered : {false, true}) {
    proto::ArchiveSettings settings = Selecting(proto::SELECTION_UNIFORM);
    settings.set_no_gradients(!steered);
    MadeUpRun run(settings);
    const int64_t on_slope = run.Evaluate(MadeUpResult(4, 0));
    run.Evaluate(MadeUpResult(1, 1), on_slope);
    share[steered] = ShareOfDraws(run.archive(), on_slope);
  }
  EXPECT_NEAR(share[false], 0.5, 0.04);
  EXPECT_GT(share[true], 0.65);
}

TEST(Bandit, FavoursGainPerSecondAndStarvesNoArm) {
  Bandit bandit;
  EXPECT_EQ(bandit.Advantage("quick"), 1);
  for (int i = 0; i < 30; ++i) {
    bandit.Reward("quick", 0.1, 1);
    bandit.Reward("slow", 0.1, 4);
    bandit.Reward("useless", 0, 1);
  }
  EXPECT_GT(bandit.Advantage("quick"), 2 * bandit.Advantage("slow"));
  EXPECT_GT(bandit.Advantage("slow"), bandit.Advantage("useless"));
  EXPECT_GT(bandit.Advantage("useless"), 0.1);
}

TEST(Bandit, IsRewardedByTheResultsInTheLog) {
  MadeUpRun run;
  for (int id = 1; id <= 20; ++id) run.Evaluate(MadeUpResult(id % 2 == 0 ? 20.0 / id : 50));
  EXPECT_GT(run.task().Advantage("test/even"), 1.3);
  EXPECT_LT(run.task().Advantage("test/odd"), 0.7);
}

}  // namespace
}  // namespace landrace
