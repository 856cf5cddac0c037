#include "bench/ablation/methods.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <set>

#include "bench/ablation/controls.h"
#include "bench/ablation/redesigns.h"

namespace landrace {
namespace {

absl::StatusOr<SearchCourse> CourseOf(const TaskState& state, int evaluations) {
  const proto::Candidate& plain = *state.Find(kAnchorId);
  if (!plain.has_search()) return absl::FailedPreconditionError("its plain program failed");
  SearchCourse course{.cells = static_cast<int>(state.archive().Elites().size())};
  double best_ms = plain.search().timing().ms();
  for (const proto::Candidate& candidate : state.candidates()) {
    if (candidate.has_search()) best_ms = std::min(best_ms, candidate.search().timing().ms());
    course.best_ms.push_back(best_ms);
  }
  course.best_ms.resize(evaluations, best_ms);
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
                  .in_flight = allowance.in_flight,
                  .gradients = method != kNoGradients && method != kGeneGradients};
  if (method == kNoBandit)
    plan.advantage = [](const TaskState&, const std::string&) { return 1.0; };
  if (method == kDenseBandit) plan.advantage = DenseAdvantage;
  if (method == kGeneGradients) plan.extra = MakeGeneGradient;
  if (method == kRandomSampling) plan.control = MakeRandomSampling;
  if (method == kGuidedSampling) plan.control = MakeGuidedSampling;
  if (method == kHillClimbing) plan.control = MakeHillClimbing;
  return plan;
}

absl::StatusOr<TaskCourses> RunMethods(BenchDevice& device, const Workload& workload,
                                       SearchAllowance allowance, bool live) {
  std::vector<std::pair<int, std::future<absl::StatusOr<BenchedSearch>>>> running;
  for (int method = 0; method < std::ssize(kMethodNames); ++method) {
    for (int seed = 0; seed < allowance.seeds; ++seed) {
      SearchPlan plan = PlanOf(static_cast<SearchMethod>(method), seed, allowance);
      if (live) plan.ledger = fmt::format("{} {}", kMethodNames[method], seed);
      running.emplace_back(method, std::async(std::launch::async, RunBenchedSearch,
                                              std::ref(device), std::cref(workload), plan));
    }
  }
  TaskCourses task{.name = workload.task.name};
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
