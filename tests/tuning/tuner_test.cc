#include "emitters/tuning/tuner.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <deque>
#include <numeric>
#include <set>

namespace landrace::tuning {
namespace {

using FakeSpeed = std::function<double(const Point&)>;

// `count` parameters, each with the values 0 to `values` - 1.
Space Lattice(int count, int values, std::function<bool(const Point&)> allows = nullptr) {
  Parameter parameter{std::vector<double>(values)};
  std::iota(parameter.values.begin(), parameter.values.end(), 0);
  if (!allows) allows = [](const Point&) { return true; };
  return {std::vector<Parameter>(count, parameter), std::move(allows)};
}

// 1 where every parameter is 3, and less the further from there.
double FakeHill(const Point& point) {
  double distance = 0;
  for (const int value : point) distance += (value - 3) * (value - 3);
  return 1 / (1 + distance / 10);
}

// Until `budget` points or the end of the space, with `depth` of them in flight.
std::vector<Point> Tune(Tuner& tuner, size_t budget, const FakeSpeed& speed, size_t depth = 1) {
  std::vector<Point> tried;
  size_t told = 0;
  while (tried.size() < budget && !tuner.UsedUp()) {
    if (const std::optional<Point> point = tuner.Ask()) tried.push_back(*point);
    for (; told + depth <= tried.size(); ++told) tuner.Tell(tried[told], speed(tried[told]));
  }
  return tried;
}

double BestOf(const std::vector<Point>& tried, const FakeSpeed& speed) {
  double best = 0;
  for (const Point& point : tried) best = std::max(best, speed(point));
  return best;
}

double MeanBest(const Space& space, size_t budget, const FakeSpeed& speed, size_t depth = 1) {
  constexpr int kSeeds = 5;
  double mean = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    Tuner tuner(space, seed);
    mean += BestOf(Tune(tuner, budget, speed, depth), speed) / kSeeds;
  }
  return mean;
}

size_t Distinct(const std::vector<Point>& points) {
  return std::set<Point>(points.begin(), points.end()).size();
}

TEST(SpaceScan, MeetsEveryPointOnceInALapWhateverTheSize) {
  Rng rng(1);
  for (const int size : {1, 2, 3, 7, 8, 9, 255, 256, 1000}) {
    const Space space = Lattice(1, size);
    SpaceScan scan(space, rng);
    for (int lap = 0; lap < 2; ++lap) {
      scan.Step();
      scan.RestartLap();
      std::vector<Point> met;
      while (!scan.lap_over()) met.push_back(*scan.Step());
      EXPECT_EQ(met.size(), size);
      EXPECT_EQ(Distinct(met), size);
    }
  }
}

TEST(Tuner, GivesEveryLegalPointOnceAndIsThenUsedUp) {
  // More legal points than the model or its candidates ever hold.
  const auto allows = [](const Point& point) { return (point[0] + point[1]) % 2 == 0; };
  Tuner tuner(Lattice(4, 7, allows), 1);
  const std::vector<Point> tried = Tune(tuner, 5000, FakeHill, 4);
  EXPECT_EQ(tried.size(), 25 * 49);
  EXPECT_EQ(Distinct(tried), tried.size());
  EXPECT_THAT(tried, testing::Each(testing::Truly(allows)));
  EXPECT_EQ(tuner.Ask(), std::nullopt);
}

TEST(Tuner, CopesWithOnePointAndWithNone) {
  Tuner one(Lattice(2, 1), 1);
  EXPECT_THAT(Tune(one, 5, FakeHill), testing::ElementsAre(Point{0, 0}));
  Tuner none(Lattice(3, 20, [](const Point&) { return false; }), 1);
  EXPECT_THAT(Tune(none, 5, FakeHill), testing::IsEmpty());
}

TEST(Tuner, GivesUpOnAHugeSpaceWithNoLegalPoint) {
  Tuner tuner(Lattice(12, 10, [](const Point&) { return false; }), 1);
  EXPECT_THAT(Tune(tuner, 5, FakeHill), testing::IsEmpty());
}

TEST(Tuner, GoesOnWhenEveryResultIsAFailureOrTheSame) {
  for (const double speed : {0.0, 1.0, -1.0, std::nan(""), HUGE_VAL}) {
    Tuner tuner(Lattice(3, 4), 1);
    EXPECT_EQ(Distinct(Tune(tuner, 100, [&](const Point&) { return speed; })), 64) << speed;
  }
}

TEST(Tuner, RepeatsItselfForASeedOnly) {
  const auto run = [](uint64_t seed) {
    Tuner tuner(Lattice(5, 6), seed);
    return Tune(tuner, 40, FakeHill, 3);
  };
  EXPECT_EQ(run(7), run(7));
  EXPECT_NE(run(7), run(8));
}

TEST(Tuner, LearnsFromResultsThatItDidNotAskForAndRepeatsNone) {
  const Space space = Lattice(6, 8);
  Tuner tuner(space, 1);
  Rng rng(2);
  SpaceScan scan(space, rng);
  std::set<Point> known;
  while (known.size() < 3000) {
    const Point point = *scan.Step();
    if (FakeHill(point) > 0.7) continue;
    known.insert(point);
    tuner.Tell(point, FakeHill(point));
  }
  const std::vector<Point> tried = Tune(tuner, 10, FakeHill);
  EXPECT_EQ(BestOf(tried, FakeHill), 1);
  for (const Point& point : tried) EXPECT_FALSE(known.contains(point));
}

TEST(Tuner, ClimbsAHillInAMillionPointsAlsoWithManyInFlight) {
  EXPECT_GT(MeanBest(Lattice(6, 10), 100, FakeHill), 0.97);
  EXPECT_GT(MeanBest(Lattice(6, 10), 100, FakeHill, 8), 0.95);
}

TEST(Tuner, FindsTheFewParametersThatMatterInASpaceTooLargeToCount) {
  const FakeSpeed speed = [](const Point& point) {
    return FakeHill({point[2], point[9], point[17], point[23]});
  };
  Tuner tuner(Lattice(24, 10), 1);
  const std::vector<Point> tried = Tune(tuner, 150, speed);
  EXPECT_EQ(Distinct(tried), 150);
  EXPECT_EQ(BestOf(tried, speed), 1);
}

TEST(Tuner, SearchesATrillionPointsOfWhichOneInAHundredThousandIsLegal) {
  int tests = 0;
  const auto paired = [&](const Point& point) {
    ++tests;
    return std::equal(point.begin(), point.begin() + 5, point.begin() + 5);
  };
  Tuner tuner(Lattice(12, 10, paired), 1);
  std::vector<Point> tried;
  while (tried.size() < 200) {
    tests = 0;
    const std::optional<Point> point = tuner.Ask();
    ASSERT_LT(tests, 4000);
    ASSERT_FALSE(tuner.UsedUp());
    if (!point) continue;
    tuner.Tell(*point, FakeHill(*point));
    tried.push_back(*point);
  }
  EXPECT_THAT(tried, testing::Each(testing::Truly(paired)));
  EXPECT_GT(BestOf(tried, FakeHill), 0.8);
}

TEST(Tuner, KeepsAwayFromARegionThatFails) {
  const FakeSpeed speed = [](const Point& point) { return point[0] >= 4 ? 0 : FakeHill(point); };
  Tuner tuner(Lattice(5, 10), 1);
  const std::vector<Point> tried = Tune(tuner, 100, speed);
  // At random, 48 of the last 80 would fail.
  EXPECT_LT(std::count_if(tried.begin() + 20, tried.end(), std::not_fn(speed)), 20);
  EXPECT_GT(BestOf(tried, speed), 0.9);
}

Space Sizes(int count) {
  Space space = Lattice(count, 16);
  for (Parameter& parameter : space.parameters) {
    for (double& value : parameter.values) value = 16 * (value + 1);
  }
  return space;
}

TEST(Tuner, TriesPowersOfTwoFirst) {
  Tuner tuner(Sizes(1), 1);
  for (const Point& point : Tune(tuner, 2, FakeHill)) {
    EXPECT_TRUE(std::has_single_bit(point[0] + 1U)) << point[0];
  }
}

TEST(Tuner, LeavesPowersOfTwoWhereTheyAreSlow) {
  const FakeSpeed speed = [](const Point& point) {
    double product = 1;
    for (const int value : point) {
      product *= (std::has_single_bit(value + 1U) ? 0.7 : 1) / (1 + std::abs(value - 10) / 20.0);
    }
    return product;
  };
  EXPECT_GT(MeanBest(Sizes(4), 80, speed), 0.95);
}

TEST(Tuner, FindsTheBestLabelOfEachParameter) {
  Space space = Lattice(5, 6);
  for (Parameter& parameter : space.parameters) parameter.ordered = false;
  const FakeSpeed speed = [](const Point& point) {
    double cost = 1;
    for (size_t i = 0; i < point.size(); ++i) cost += 0.1 * ((point[i] * 5 + i * i) % 6);
    return 1 / cost;
  };
  EXPECT_GT(MeanBest(space, 70, speed), 0.97);
}

TEST(Tuner, LeansTheWayOfAHint) {
  const auto summed_values = [](double lean) {
    const FakeSpeed speed = [](const Point& point) { return FakeHill({point[1], point[2]}); };
    int sum = 0;
    for (int seed = 0; seed < 5; ++seed) {
      Tuner tuner(Lattice(3, 10), seed);
      Tune(tuner, 15, speed);
      for (int i = 0; i < 10; ++i) sum += tuner.Ask({lean, 0, 0}).value()[0];
    }
    return sum;
  };
  EXPECT_GT(summed_values(1), summed_values(-1) + 50);
}

}  // namespace
}  // namespace landrace::tuning
