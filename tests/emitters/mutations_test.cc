#include "emitters/mutations.h"

#include <gmock/gmock.h>

#include "emitters/neighbours.h"

namespace landrace {
namespace {

Genes TwoStages() {
  return {{"a.kind", {"map", "fold"}, 0},
          {"a.threads", {"64", "128", "256"}, 1, Trait::kWorkPerThread, -1},
          {"a.width", {"1", "2", "4"}, 1, Trait::kMemory, 1},
          {"b.threads", {"64", "128", "256"}, 1}};
}

// How often a step gives a gene that value, under a gradient.
double ShareOfSteps(const Gradient& gradient, const std::string& gene, const std::string& value) {
  constexpr int kDraws = 2000;
  Rng rng(1);
  int count = 0;
  for (int i = 0; i < kDraws; ++i) {
    count += StepGene(TwoStages(), Descriptors(), gradient, rng).value().at(gene) == value ? 1 : 0;
  }
  return static_cast<double>(count) / kDraws;
}

TEST(Mutations, LetOnlyTheLaterGenesOfTheSameOwnerFollowAChange) {
  EXPECT_EQ(WithValue(TwoStages(), 1, 2, /*follow=*/true),
            (Genome{{"a.kind", "map"}, {"a.threads", "256"}, {"b.threads", "128"}}));
  EXPECT_EQ(WithValue(TwoStages(), 1, 2, /*follow=*/false).size(), 4);
}

TEST(Mutations, FollowTheGradientThroughEachGenesTraitAndDirection) {
  EXPECT_NEAR(ShareOfSteps({0, 0, 0, 0}, "a.width", "4"), 1.0 / 7, 0.03);
  EXPECT_GT(ShareOfSteps({0.6, 0, 0, 0}, "a.width", "4"), 0.45);
  EXPECT_GT(ShareOfSteps({-0.6, 0, 0, 0}, "a.width", "1"), 0.45);
  // More work for each thread means fewer threads.
  EXPECT_GT(ShareOfSteps({0, 0, 0, 0.6}, "a.threads", "64"), 0.45);
  EXPECT_LT(ShareOfSteps({0, 0, 0, 0.6}, "a.threads", "256"), 0.04);
}

TEST(Mutations, MoveAFactorWithinOneOwner) {
  Rng rng(1);
  for (int i = 0; i < 20; ++i) {
    const Genome child = MoveFactor(TwoStages(), rng).value();
    EXPECT_NE(child.at("a.threads"), "128");
    EXPECT_EQ(std::stoi(child.at("a.threads")) * std::stoi(child.at("a.width")), 256);
    EXPECT_EQ(child.at("b.threads"), "128");
  }
}

TEST(Mutations, TakeAWholeStageAndLeaveTheOthers) {
  Genes donor = TwoStages();
  donor[1].chosen = donor[2].chosen = donor[3].chosen = 0;
  Rng rng(1);
  for (int i = 0; i < 20; ++i) {
    const Genome child = TakeStage(TwoStages(), donor, rng).value();
    EXPECT_EQ(child.at("a.threads") == "64", child.at("a.width") == "1");
    EXPECT_NE(child.at("a.threads"), child.at("b.threads"));
  }
}

TEST(Mutations, GiveNothingForAParentWithoutGenes) {
  Rng rng(1);
  EXPECT_FALSE(StepGene({}, Descriptors(), {}, rng));
  EXPECT_FALSE(SwitchGene({}, Descriptors(), {}, rng));
  EXPECT_FALSE(MoveFactor({}, rng));
  EXPECT_FALSE(TakeStage({}, {}, rng));
}

TEST(Neighbours, PutAChangeThatPaidElsewhereFirstAndDropOneThatRuined) {
  const Genes genes = TwoStages();
  Neighbours neighbours;
  neighbours.Learn(genes, WithValue(genes, 2, 2, false), 0.2);
  neighbours.Learn(genes, WithValue(genes, 0, 1, true), -0.3);
  Rng rng(1);
  const std::vector<Neighbour> order = neighbours.Untried({{9, &genes}}, Descriptors(), 99, rng);
  EXPECT_EQ(std::pair(order[0].gene, order[0].value), std::pair(2, 2));
  for (const Neighbour& neighbour : order) EXPECT_NE(neighbour.gene, 0);
  neighbours.MarkTried(order[0], true);
  EXPECT_EQ(neighbours.Untried({{9, &genes}}, Descriptors(), 99, rng).size(), order.size() - 1);
}

}  // namespace
}  // namespace landrace
