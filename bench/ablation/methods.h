// The methods of search that are compared, and running them all on one task.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "bench/knowledge/benched_search.h"

namespace landrace {

// Each after the controls is MAP-Elites with one mechanism.
enum SearchMethod {
  kMapElites,
  kRandomSampling,
  kGuidedSampling,
  kHillClimbing,
  kGradients,
  kBandit,
  kCellGradients,
  kModelAscent,
  kDenseBandit,
  kPooledBandit
};
inline constexpr std::array kMethodNames = {
    "map_elites", "random_sampling", "guided_sampling", "hill_climbing", "gradients",
    "bandit",     "cell_gradients",  "model_ascent",    "dense_bandit",  "pooled_bandit"};
// The mechanisms after these are not in the product, and are replayed only.
constexpr int kLiveMethods = kBandit + 1;

// The same for every method.
struct SearchAllowance {
  int evaluations = 0;
  int seeds = 0;
  int in_flight = kLeasesOfAWorker;
};

struct ArmYield {
  int tries = 0;
  int gains = 0;  // Of 1% or more on the best so far.
};

struct SearchCourse {
  std::vector<double> best_ms;  // After each evaluation allowed, even if the space ran out.
  std::vector<double> seconds;  // Of compiling and measuring, up to each of those.
  int cells = 0;                // Of the default grid, whether or not the method looks at it.
  std::map<std::string, ArmYield> arms;  // After the opening.
};

struct TaskCourses {
  std::string name;
  double best_known_ms = 0;
  int opening = 0;  // The evaluations that every search begins with.
  // Of the distinct kernels.
  int kernels = 0;
  int failures = 0;
  double compile_seconds = 0;
  double device_seconds = 0;
  std::vector<std::vector<SearchCourse>> courses;  // By method and seed.
};

SearchPlan PlanOf(SearchMethod method, int seed, SearchAllowance allowance);

// All searches run at once, to keep the compilers busy. If `live`, none sees another's
// measurements, and the best known time is the best of theirs.
absl::StatusOr<TaskCourses> RunMethods(BenchDevice& device, const Workload& workload,
                                       SearchAllowance allowance, bool live);

}  // namespace landrace
