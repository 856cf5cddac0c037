#include "bench/ablation/summary.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <string>

#include "bench/knowledge/benched_search.h"
#include "bench/knowledge/intervals.h"

namespace landrace {
namespace {

constexpr double kAimOverRandom = 0.5;
constexpr double kAimOverClimbing = 1.01;  // No worse, but for the noise of a time.
constexpr double kAimOfCells = 12;
constexpr int kCheckpoints = 10;

// Of one search, or of two with one seed.
using SeedFigure = std::function<double(const TaskCourses&, int seed)>;

// A search that never gets there counts as one evaluation more than it had.
SeedFigure EvaluationsNeeded(int method) {
  return [=](const TaskCourses& task, int seed) {
    const std::vector<double>& times = task.courses[method][seed].best_ms;
    const auto near = [&](double ms) { return ms <= kCloseToBest * task.best_known_ms; };
    return static_cast<double>(std::find_if(times.begin(), times.end(), near) - times.begin() + 1);
  };
}

SeedFigure SecondsNeeded(int method) {
  return [=](const TaskCourses& task, int seed) {
    const std::vector<double>& seconds = task.courses[method][seed].seconds;
    const auto needed = static_cast<size_t>(EvaluationsNeeded(method)(task, seed));
    return seconds[std::min(needed, seconds.size()) - 1];
  };
}

SeedFigure SlowdownAfter(int method, size_t evaluations) {
  return [=](const TaskCourses& task, int seed) {
    return task.courses[method][seed].best_ms[evaluations - 1] / task.best_known_ms;
  };
}

SeedFigure CellsFilled(int method) {
  return [=](const TaskCourses& task, int seed) { return task.courses[method][seed].cells; };
}

SeedFigure Quotient(const SeedFigure& above, const SeedFigure& below) {
  return [=](const TaskCourses& task, int seed) { return above(task, seed) / below(task, seed); };
}

size_t EvaluationsAllowed(const TaskCourses& task) { return task.courses[0][0].best_ms.size(); }

std::vector<double> BySeed(const TaskCourses& task, const SeedFigure& figure) {
  std::vector<double> values;
  for (int seed = 0; seed < std::ssize(task.courses[0]); ++seed) {
    values.push_back(figure(task, seed));
  }
  return values;
}

double FourPlaces(double value) { return std::round(value * 1e4) / 1e4; }

AblationJson MeanOver(const std::vector<TaskCourses>& tasks, const SeedFigure& figure,
                      MeanInterval (*mean_of)(const std::vector<double>&) = GeometricMeanOf) {
  std::vector<double> means;
  for (const TaskCourses& task : tasks) means.push_back(mean_of(BySeed(task, figure)).mean);
  const MeanInterval all = mean_of(tasks.size() == 1 ? BySeed(tasks[0], figure) : means);
  return {
      {"mean", FourPlaces(all.mean)}, {"low", FourPlaces(all.low)}, {"high", FourPlaces(all.high)}};
}

AblationJson ArmYields(const std::vector<TaskCourses>& tasks, int method) {
  std::map<std::string, ArmYield> sums;
  for (const TaskCourses& task : tasks) {
    for (const SearchCourse& course : task.courses[method]) {
      for (const auto& [arm, yield] : course.arms) {
        sums[arm].tries += yield.tries;
        sums[arm].gains += yield.gains;
      }
    }
  }
  AblationJson arms = AblationJson::object();
  for (const auto& [arm, sum] : sums) arms[arm] = {{"tries", sum.tries}, {"gains", sum.gains}};
  return arms;
}

AblationJson SummariseMethod(const std::vector<TaskCourses>& tasks, int method) {
  const size_t allowed = EvaluationsAllowed(tasks[0]);
  int never = 0;
  int reached = 0;
  double spent = 0;
  for (const TaskCourses& task : tasks) {
    for (const double needed : BySeed(task, EvaluationsNeeded(method))) {
      ++(needed > static_cast<double>(allowed) ? never : reached);
      spent += std::min(needed, static_cast<double>(allowed));
    }
  }
  AblationJson summary = {{"evaluations_needed", MeanOver(tasks, EvaluationsNeeded(method))},
                          {"never_reached", never},
                          {"evaluations_per_success",
                           reached > 0 ? AblationJson(FourPlaces(spent / reached)) : nullptr},
                          {"seconds_needed", MeanOver(tasks, SecondsNeeded(method))},
                          {"final_slowdown", MeanOver(tasks, SlowdownAfter(method, allowed))},
                          {"cells", MeanOver(tasks, CellsFilled(method), ArithmeticMeanOf)},
                          {"arms", ArmYields(tasks, method)}};
  for (size_t checkpoint = 1; checkpoint <= kCheckpoints; ++checkpoint) {
    const size_t after = (allowed * checkpoint + kCheckpoints - 1) / kCheckpoints;
    summary["slowdown_after"][std::to_string(after)] =
        MeanOver(tasks, SlowdownAfter(method, after))["mean"];
  }
  return summary;
}

AblationJson MethodOver(const std::vector<TaskCourses>& tasks, int method, int other) {
  const size_t allowed = EvaluationsAllowed(tasks[0]);
  return {
      {"evaluations_needed",
       MeanOver(tasks, Quotient(EvaluationsNeeded(method), EvaluationsNeeded(other)))},
      {"seconds_needed", MeanOver(tasks, Quotient(SecondsNeeded(method), SecondsNeeded(other)))},
      {"final_time",
       MeanOver(tasks, Quotient(SlowdownAfter(method, allowed), SlowdownAfter(other, allowed)))}};
}

AblationJson JudgeMechanism(const std::vector<TaskCourses>& tasks, int method) {
  AblationJson judged = MethodOver(tasks, method, kMapElites);
  // Seconds do not count, as a search that fails cheaply would win by them.
  const std::array figures = {judged["evaluations_needed"], judged["final_time"]};
  const bool helps = std::ranges::any_of(figures, [](const auto& one) { return one["high"] < 1; });
  const bool harms = std::ranges::any_of(figures, [](const auto& one) { return one["low"] > 1; });
  judged["pays"] = helps && !harms;
  return judged;
}

const char* VerdictOnAim(bool surely, bool possibly) {
  return surely ? "met" : possibly ? "undecided" : "missed";
}

const char* AimAtMost(const AblationJson& figure, double aim) {
  return VerdictOnAim(figure["high"] <= aim, figure["low"] <= aim);
}

const char* AimAtLeast(const AblationJson& figure, double aim) {
  return VerdictOnAim(figure["low"] >= aim, figure["high"] >= aim);
}

}  // namespace

AblationJson SummariseTasks(const std::vector<TaskCourses>& tasks) {
  AblationJson methods;
  AblationJson over;
  AblationJson mechanisms;
  for (int method = 0; method < std::ssize(tasks[0].courses); ++method) {
    const char* const name = kMethodNames[method];
    methods[name] = SummariseMethod(tasks, method);
    if (method > kHillClimbing) {
      mechanisms[name] = JudgeMechanism(tasks, method);
    } else if (method != kMapElites) {
      over[name] = MethodOver(tasks, kMapElites, method);
    }
  }
  std::vector<std::string> solved;
  for (const TaskCourses& task : tasks) {
    const std::vector<double> needed = BySeed(task, EvaluationsNeeded(kMapElites));
    if (std::ranges::max(needed) <= task.opening) solved.push_back(task.name);
  }
  const AblationJson aims = {
      {"half_of_random_sampling",
       AimAtMost(over[kMethodNames[kRandomSampling]]["evaluations_needed"], kAimOverRandom)},
      {"no_worse_than_hill_climbing",
       AimAtMost(over[kMethodNames[kHillClimbing]]["final_time"], kAimOverClimbing)},
      {"twelve_cells", AimAtLeast(methods[kMethodNames[kMapElites]]["cells"], kAimOfCells)}};
  return {{"aims", aims},
          {"mechanisms", mechanisms},
          {"solved_by_the_opening", solved},
          {"map_elites_over", over},
          {"methods", methods}};
}

AblationJson DescribeTask(const TaskCourses& task) {
  AblationJson described = {{"name", task.name},
                            {"best_known_ms", task.best_known_ms},
                            {"opening", task.opening},
                            {"kernels", task.kernels},
                            {"failures", task.failures},
                            {"compile_seconds", FourPlaces(task.compile_seconds)},
                            {"device_seconds", FourPlaces(task.device_seconds)}};
  described.update(SummariseTasks({task}));
  described.erase("solved_by_the_opening");
  for (int method = 0; method < std::ssize(task.courses); ++method) {
    AblationJson& seeds = described["methods"][kMethodNames[method]]["by_seed"];
    for (int seed = 0; seed < std::ssize(task.courses[method]); ++seed) {
      seeds["evaluations_needed"].push_back(std::lround(EvaluationsNeeded(method)(task, seed)));
      seeds["final_ms"].push_back(task.courses[method][seed].best_ms.back());
      seeds["cells"].push_back(task.courses[method][seed].cells);
    }
  }
  return described;
}

}  // namespace landrace
