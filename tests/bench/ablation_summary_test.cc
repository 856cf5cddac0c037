#include <gmock/gmock.h>

#include <cmath>

#include "bench/ablation/table.h"
#include "bench/knowledge/intervals.h"

namespace landrace {
namespace {

void ExpectFigure(const AblationJson& figure, MeanInterval expected) {
  EXPECT_NEAR(figure["mean"], expected.mean, 1e-3) << figure;
  EXPECT_NEAR(figure["low"], expected.low, 1e-3) << figure;
  EXPECT_NEAR(figure["high"], expected.high, 1e-3) << figure;
}

// Of 40 evaluations: 5 ms, and then `final_ms` from the evaluation `at` on.
SearchCourse Dropping(int at, double final_ms, int cells = 1) {
  SearchCourse course{.best_ms = std::vector<double>(at - 1, 5.0), .cells = cells};
  course.best_ms.resize(40, final_ms);
  for (int count = 1; count <= 40; ++count) course.seconds.push_back(0.5 * count);
  return course;
}

// Its best known time is 2 ms, and all its methods went as given.
TaskCourses EvenTask(const std::string& name, const std::vector<SearchCourse>& seeds) {
  TaskCourses task{.name = name, .best_known_ms = 2, .opening = 4};
  task.courses.assign(kMethodNames.size(), seeds);
  return task;
}

TEST(Intervals, AgreeWithStudentsSleepData) {
  const MeanInterval gain = ArithmeticMeanOf({1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4});
  EXPECT_NEAR(gain.mean, 1.58, 1e-9);
  EXPECT_NEAR(gain.low, 0.7001, 1e-4);
  EXPECT_NEAR(gain.high, 2.4599, 1e-4);
}

TEST(Intervals, HaveTheTabulatedWidthForAnyCount) {
  for (const auto& [count, quantile] :
       {std::pair(2, 12.706), {5, 2.776}, {11, 2.228}, {12, 2.201}, {31, 2.042}, {121, 1.980}}) {
    std::vector<double> values(count);
    values[0] = count;  // The mean and its standard error are then both 1.
    EXPECT_NEAR(ArithmeticMeanOf(values).high - 1, quantile, 1e-3) << count;
  }
}

TEST(AblationSummary, CountsEvaluationsUpToTheFirstWithinThreePercent) {
  const AblationJson task =
      DescribeTask(EvenTask("t", {Dropping(7, 2.05), Dropping(40, 2), Dropping(3, 2.07)}));
  const AblationJson& method = task["methods"]["bandit"];
  EXPECT_EQ(method["by_seed"]["evaluations_needed"], AblationJson({7, 40, 41}));
  EXPECT_EQ(method["never_reached"], 1);
  EXPECT_EQ(method["evaluations_per_success"], (7 + 40 + 40) / 2.0);
  EXPECT_NEAR(method["seconds_needed"]["mean"], std::cbrt(3.5 * 20 * 20), 1e-4);
  EXPECT_NEAR(method["final_slowdown"]["mean"], std::cbrt(1.025 * 1.035), 1e-4);
  EXPECT_NEAR(method["slowdown_after"]["4"], std::cbrt(2.5 * 2.5 * 1.035), 1e-4);
}

TEST(AblationSummary, TakesALoneTasksIntervalOverItsSeeds) {
  const AblationJson summary = SummariseTasks(
      {EvenTask("t", {Dropping(4, 2, 10), Dropping(8, 2, 12), Dropping(16, 2, 14)})});
  // The logarithms' deviation is ln 2, and 2^(4.3027 / sqrt 3) is 5.5950.
  ExpectFigure(summary["methods"]["map_elites"]["evaluations_needed"], {8, 1.4298, 44.7604});
  ExpectFigure(summary["methods"]["map_elites"]["cells"], {12, 7.0317, 16.9683});
  EXPECT_EQ(summary["aims"]["twelve_cells"], "undecided");
}

TEST(AblationSummary, ComparesWithinEachTaskAndTakesTheIntervalOverTasks) {
  std::vector<TaskCourses> tasks;
  for (const int needed : {2, 4, 8}) {
    TaskCourses& task = tasks.emplace_back(
        EvenTask(std::to_string(needed), {Dropping(needed, 2, 13), Dropping(needed, 2, 13)}));
    task.courses[kRandomSampling] = {Dropping(4 * needed, 2), Dropping(4 * needed, 2)};
    task.courses[kGuidedSampling] = {Dropping(2, 2), Dropping(8, 2)};
    task.courses[kBandit] = {Dropping(2, 2.5), Dropping(2, 2.5)};
  }
  const AblationJson summary = SummariseTasks(tasks);
  const AblationJson& over = summary["map_elites_over"];
  ExpectFigure(over["random_sampling"]["evaluations_needed"], {0.25, 0.25, 0.25});
  ExpectFigure(over["guided_sampling"]["evaluations_needed"], {1, 1 / 5.5950, 5.5950});
  ExpectFigure(summary["mechanisms"]["bandit"]["final_time"], {1.25, 1.25, 1.25});
  EXPECT_EQ(summary["solved_by_the_opening"], AblationJson::array({"2", "4"}));
  EXPECT_THAT(
      SummaryTable(summary),
      testing::AllOf(
          testing::HasSubstr(
              "| `bandit` | 41 (41 to 41) | 6 | 1.250 (1.250 to 1.250) | 1.0 (1.0 to 1.0) |\n"),
          testing::HasSubstr("| `random_sampling` | 0.25 (0.25 to 0.25) | 0.25 (0.25 to 0.25) | "
                             "1.000 (1.000 to 1.000) |\n"),
          testing::HasSubstr(" | 1.250 (1.250 to 1.250) | No |\n"),
          testing::EndsWith("half_of_random_sampling: met\n"
                            "no_worse_than_hill_climbing: met\n"
                            "twelve_cells: met\n")));
}

TEST(AblationSummary, AMechanismPaysIfItSurelyHelpsOneFigureAndHarmsNeither) {
  const auto pays = [](const std::vector<SearchCourse>& with) {
    TaskCourses task = EvenTask("t", {Dropping(20, 2.02), Dropping(20, 2.02)});
    task.courses[kModelAscent] = with;
    const AblationJson mechanisms = SummariseTasks({task})["mechanisms"];
    EXPECT_EQ(mechanisms["gradients"]["pays"], false);
    return mechanisms["model_ascent"]["pays"].get<bool>();
  };
  EXPECT_TRUE(pays({Dropping(10, 2.02), Dropping(10, 2.02)}));
  EXPECT_TRUE(pays({Dropping(20, 2), Dropping(20, 2)}));
  EXPECT_FALSE(pays({Dropping(5, 2.02), Dropping(19, 2.02)}));
  EXPECT_FALSE(pays({Dropping(10, 2.04), Dropping(10, 2.04)}));
}

TEST(AblationSummary, MissesAnAimThatLiesOutsideTheInterval) {
  TaskCourses task = EvenTask("t", {Dropping(9, 2, 11), Dropping(9, 2, 11)});
  task.courses[kMapElites] = {Dropping(9, 2.04, 11), Dropping(9, 2.04, 11)};
  const AblationJson aims = SummariseTasks({task, task})["aims"];
  EXPECT_EQ(aims.size(), 3);
  for (const AblationJson& verdict : aims) EXPECT_EQ(verdict, "missed");
}

}  // namespace
}  // namespace landrace
