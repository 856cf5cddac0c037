#include "bench/ablation/methods.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

#include "bench/ablation/controls.h"
#include "bench/ablation/designs.h"
#include "emitters/generated.h"

namespace landrace {
namespace {

absl::StatusOr<SearchCourse> CourseOf(const TaskState& state, int evaluations) {
  const proto::Candidate& plain = *state.Find(kAnchorId);
  if (!plain.has_search()) return absl::FailedPreconditionError("its plain program failed");
  SearchCourse course{.cells = static_cast<int>(state.archive().Elites().size())};
  double best_ms = plain.search().timing().ms();
  double seconds = 0;
  for (const proto::Candidate& candidate : state.candidates()) {
    course.seconds.push_back(seconds += candidate.compile_seconds() + candidate.device_seconds());
    const double ms = candidate.has_search() ? candidate.search().timing().ms() : best_ms;
    if (!candidate.opening()) {
      ArmYield& yield = course.arms[candidate.arm()];
      ++yield.tries;
      yield.gains += ms < 0.99 * best_ms ? 1 : 0;
    }
    best_ms = std::min(best_ms, ms);
    course.best_ms.push_back(best_ms);
  }
  course.best_ms.resize(evaluations, best_ms);
  course.seconds.resize(evaluations, seconds);
  return course;
}

void CountKernels(const TaskState& state, std::set<uint64_t>& counted, TaskCourses& task) {
  for (const proto::Candidate& candidate : state.candidates()) {
    if (!counted.insert(candidate.source_hash()).second) continue;
    ++task.kernels;
    task.opening += candidate.opening() ? 1 : 0;
    task.failures += candidate.verdict() == proto::VERDICT_CORRECT ? 0 : 1;
    task.compile_seconds += candidate.compile_seconds();
    task.device_seconds += candidate.device_seconds();
  }
}

}  // namespace

SearchPlan PlanOf(SearchMethod method, int seed, SearchAllowance allowance) {
  SearchPlan plan{.seed = static_cast<uint64_t>(seed),
                  .evaluations = allowance.evaluations,
                  .in_flight = allowance.in_flight};
  plan.archive.set_no_gradients(method != kGradients && method != kCellGradients);
  plan.archive.set_no_bandit(method != kBandit);
  if (method == kCellGradients) plan.replacements[kScheduleEmitter] = MakeScheduleWithoutSums;
  if (method == kModelAscent) plan.extra = MakeModelAscent;
  if (method == kDenseBandit) plan.advantage = DenseAdvantage;
  if (method == kPooledBandit) plan.advantage = PooledAdvantage;
  if (method == kRandomSampling) plan.control = MakeRandomSampling;
  if (method == kGuidedSampling) plan.control = MakeGuidedSampling;
  if (method == kHillClimbing) plan.control = MakeHillClimbing;
  return plan;
}

absl::StatusOr<TaskCourses> RunMethods(BenchDevice& device, const Workload& workload,
                                       SearchAllowance allowance, bool live) {
  std::vector<std::pair<int, std::future<absl::StatusOr<BenchedSearch>>>> running;
  const int methods = live ? kLiveMethods : std::ssize(kMethodNames);
  for (int method = 0; method < methods; ++method) {
    for (int seed = 0; seed < allowance.seeds; ++seed) {
      SearchPlan plan = PlanOf(static_cast<SearchMethod>(method), seed, allowance);
      if (live) plan.ledger = fmt::format("{} {}", kMethodNames[method], seed);
      running.emplace_back(method, std::async(std::launch::async, RunBenchedSearch,
                                              std::ref(device), std::cref(workload), plan));
    }
  }
  TaskCourses task{.name = workload.task.name};
  task.courses.resize(methods);
  std::set<uint64_t> counted;
  std::vector<double> finals;
  for (auto& [method, result] : running) {
    LR_ASSIGN_OR_RETURN(const BenchedSearch search, result.get());
    LR_ASSIGN_OR_RETURN(SearchCourse course, CourseOf(search.state(), allowance.evaluations));
    finals.push_back(course.best_ms.back());
    task.courses[method].push_back(std::move(course));
    CountKernels(search.state(), counted, task);
  }
  task.best_known_ms =
      live ? *std::min_element(finals.begin(), finals.end()) : device.BestKnownMs(workload);
  return task;
}

}  // namespace landrace
