#include "emitters/gene_gradient.h"

#include <gmock/gmock.h>

namespace landrace {
namespace {

const Genes kStart = {
    {"y.rows", {"16", "32", "64"}}, {"y.loader", {"threads", "tma"}}, {"y.stages", {"1", "2"}}};

Genome StartWith(Genome changes) {
  changes.merge(GenomeOf(kStart));
  return changes;
}

std::vector<Genome> AllSums(GeneGradient& gradient, double deficit = 0) {
  std::vector<Genome> sums;
  Rng rng(1);
  while (auto sum = gradient.Next({{7, &kStart, deficit}}, rng)) {
    EXPECT_EQ(sum->centre, 7);
    sums.push_back(sum->genome);
  }
  return sums;
}

GeneGradient Taught(const std::vector<std::pair<Genome, double>>& gains) {
  GeneGradient gradient;
  for (const auto& [changes, gain] : gains) gradient.Learn(StartWith({}), StartWith(changes), gain);
  return gradient;
}

TEST(GeneGradient, GivesEachSumOfGainsOnceWithTheLargestFirst) {
  GeneGradient gradient = Taught(
      {{{{"y.rows", "32"}}, 0.1}, {{{"y.loader", "tma"}}, 0.05}, {{{"y.stages", "2"}}, -0.1}});
  EXPECT_THAT(
      AllSums(gradient),
      testing::ElementsAre(StartWith({{"y.rows", "32"}, {"y.loader", "tma"}}),
                           StartWith({{"y.rows", "32"}}), StartWith({{"y.loader", "tma"}})));
  EXPECT_THAT(AllSums(gradient), testing::IsEmpty());
}

TEST(GeneGradient, NeverSumsTwoChangesOfOneGeneNorGivesASumThatWouldNotLead) {
  GeneGradient gradient =
      Taught({{{{"y.rows", "32"}}, 0.1}, {{{"y.rows", "64"}}, 0.08}, {{{"y.stages", "2"}}, 0.03}});
  EXPECT_THAT(AllSums(gradient, /*deficit=*/0.12),
              testing::ElementsAre(StartWith({{"y.rows", "32"}, {"y.stages", "2"}})));
}

TEST(GeneGradient, TakesALossElsewhereAsAGainInReverseAndAveragesRepeats) {
  GeneGradient gradient = Taught({{{{"y.stages", "2"}}, 0.1}, {{{"y.stages", "2"}}, -0.1}});
  gradient.Learn({{"y.rows", "64"}, {"y.loader", "tma"}}, {{"y.rows", "16"}, {"y.loader", "tma"}},
                 -0.2);
  gradient.Learn({{"y.rows", "32"}}, {{"y.rows", "64"}}, 0.3);  // The centre has other rows.
  EXPECT_THAT(AllSums(gradient), testing::ElementsAre(StartWith({{"y.rows", "64"}})));
}

}  // namespace
}  // namespace landrace
