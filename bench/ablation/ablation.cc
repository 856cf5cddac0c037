// MAP-Elites against simpler searches, and against itself with gradients or a bandit. It
// prints tables on standard error, and its results as JSON. See docs/ablations.md.
#include <fmt/format.h>

#include <chrono>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "bench/ablation/table.h"
#include "bench/knowledge/workloads.h"

ABSL_FLAG(std::string, tasks, "bench/ablation/tasks.yaml", "Tasks to measure on");
ABSL_FLAG(std::string, only, "", "Measure only these tasks, with commas between them");
ABSL_FLAG(std::string, recordings, "ablation.recordings", "Measurements to reuse and add to");
ABSL_FLAG(int, evals, 100, "For each search");
ABSL_FLAG(int, seeds, 5, "For each task and method");
ABSL_FLAG(int, in_flight, landrace::kLeasesOfAWorker, "The most candidates that await a result");
ABSL_FLAG(int, live, 0, "Search this many of the first tasks again, with no shared measurement");
ABSL_FLAG(bool, replay_only, false, "Use no device; a task with an unrecorded kernel is left out");

namespace landrace {
namespace {

// One task's failure leaves the others their results.
struct TaskOutcome {
  absl::StatusOr<TaskCourses> replayed;
  std::optional<absl::StatusOr<TaskCourses>> live;
};

absl::StatusOr<TaskCourses> RunAndTell(RecordedDevice& device, const Workload& workload,
                                       SearchAllowance allowance, bool live) {
  static const auto start = std::chrono::steady_clock::now();
  absl::StatusOr<TaskCourses> task = RunMethods(device, workload, allowance, live);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const std::string news =
      task.ok() ? fmt::format("{} kernels, {:.0f} s of compiling, {:.0f} s of the device",
                              task->kernels, task->compile_seconds, task->device_seconds)
                : std::string(task.status().message());
  fmt::print(stderr, "{:4.0f} s  {}{}: {}\n", elapsed.count(), workload.task.name,
             live ? ", live" : "", news);
  return task;
}

AblationJson DescribeTasks(const char* title, const std::vector<TaskCourses>& tasks) {
  if (tasks.empty()) return nullptr;
  AblationJson described = {{"summary", SummariseTasks(tasks)}};
  for (const TaskCourses& task : tasks) described["tasks"].push_back(DescribeTask(task));
  fmt::print(stderr, "\n{} ({}):\n\n{}", title, tasks.size(), SummaryTable(described["summary"]));
  return described;
}

AblationJson DescribeOutcomes(const std::deque<Workload>& workloads,
                              const std::vector<TaskOutcome>& outcomes) {
  AblationJson left_out = AblationJson::array();
  std::vector<TaskCourses> replayed;
  std::vector<TaskCourses> live;
  std::vector<TaskCourses> same_replayed;
  for (size_t k = 0; k < outcomes.size(); ++k) {
    const auto keep = [&](const absl::StatusOr<TaskCourses>& task, bool is_live) {
      if (task.ok()) {
        (is_live ? live : replayed).push_back(*task);
        if (is_live) same_replayed.push_back(replayed.back());
      } else {
        left_out.push_back({{"name", workloads[k].task.name},
                            {"live", is_live},
                            {"cause", std::string(task.status().message())}});
      }
    };
    keep(outcomes[k].replayed, false);
    if (outcomes[k].live) keep(*outcomes[k].live, true);
  }
  AblationJson described = {{"left_out", left_out},
                            {"replayed", DescribeTasks("Replayed tasks", replayed)},
                            {"live", DescribeTasks("Live tasks", live)}};
  if (!live.empty()) {
    described["live"]["replayed_summary"] =
        DescribeTasks("The same tasks, replayed", same_replayed)["summary"];
  }
  return described;
}

absl::Status RunAblation() {
  const SearchAllowance allowance{absl::GetFlag(FLAGS_evals), absl::GetFlag(FLAGS_seeds),
                                  absl::GetFlag(FLAGS_in_flight)};
  if (allowance.evaluations < 1 || allowance.in_flight < 1 || allowance.seeds < 2) {
    return absl::InvalidArgumentError(
        "--evals and --in_flight must be at least 1, and an interval takes --seeds of at least 2");
  }
  std::deque<Workload> workloads;  // They outlive the device.
  const Unrecorded unrecorded =
      absl::GetFlag(FLAGS_replay_only) ? Unrecorded::kError : Unrecorded::kMeasure;
  LR_ASSIGN_OR_RETURN(const auto device,
                      RecordedDevice::Open(absl::GetFlag(FLAGS_recordings), unrecorded));
  LR_ASSIGN_OR_RETURN(workloads, ReadWorkloads(absl::GetFlag(FLAGS_tasks), device->device(),
                                               absl::GetFlag(FLAGS_only)));
  const auto run = [&](const Workload& workload) -> absl::StatusOr<TaskOutcome> {
    TaskOutcome outcome{RunAndTell(*device, workload, allowance, false)};
    const auto same = [&](const Workload& other) { return &other == &workload; };
    const auto place = std::ranges::find_if(workloads, same) - workloads.begin();
    // At once, while the lane still has the task's binaries.
    if (outcome.replayed.ok() && place < absl::GetFlag(FLAGS_live)) {
      outcome.live = RunAndTell(*device, workload, allowance, true);
    }
    return outcome;
  };
  // On a CPU, a lane pauses only its own compilers while it takes samples.
  const int lanes = device->device().is_cpu() ? 1 : kBenchLanes;
  LR_ASSIGN_OR_RETURN(const auto outcomes, InLanes<TaskOutcome>(*device, workloads, run, lanes));
  AblationJson results = {{"device", device->device().name()},
                          {"evaluations", allowance.evaluations},
                          {"seeds", allowance.seeds},
                          {"in_flight", allowance.in_flight}};
  results.update(DescribeOutcomes(workloads, outcomes));
  fmt::print("{}\n", results.dump(1, ' ', false, AblationJson::error_handler_t::replace));
  if (results["left_out"].empty()) return absl::OkStatus();
  return absl::FailedPreconditionError("the results are not complete: see their `left_out`");
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = landrace::RunAblation();
  if (!status.ok()) fmt::print(stderr, "{}\n", std::string(status.message()));
  return status.ok() ? 0 : 1;
}
