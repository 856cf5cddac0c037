// How many evaluations a search needs to come within 3% of the best known time, with and without
// knowledge. It prints a line for each task, and its results as JSON. See docs/knowledge.md.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "archive/store.h"
#include "bench/knowledge/benched_search.h"
#include "bench/knowledge/workloads.h"
#include "knowledge/learning.h"

ABSL_FLAG(std::string, training, "bench/knowledge/training.yaml", "Tasks to learn from");
ABSL_FLAG(std::string, unseen, "bench/knowledge/unseen.yaml", "Tasks to measure on");
ABSL_FLAG(std::string, recordings, "warm-start.recordings", "Measurements to reuse and add to");
ABSL_FLAG(std::string, keep, "", "A new folder for the trained knowledge base");
ABSL_FLAG(std::string, knowledge, "", "One that --keep made, in place of training");
ABSL_FLAG(std::string, only, "", "Measure only these tasks, with commas between them");
ABSL_FLAG(bool, quick, false, "Run only the warm arm, and only until it gets there");
ABSL_FLAG(int, training_evals, 160, "For each training task");
ABSL_FLAG(int, evals, 200, "The most for each measured search");
ABSL_FLAG(int, seeds, 5, "For each task and arm");
ABSL_FLAG(bool, leave_one_out, false, "Measure on each training task, having learned the others");
ABSL_FLAG(bool, trace, false, "List the candidates of the first seeds");
ABSL_FLAG(bool, replay_only, false, "Use no device; an unrecorded kernel counts as a failure");

namespace landrace {
namespace {

using WarmJson = nlohmann::ordered_json;

constexpr double kWithin = 1.03;
constexpr double kAtOnce = 2;  // The plain program, and the generator's first guess.

void TraceSearch(const Workload& workload, const char* arm, const BenchedSearch& search,
                 double best_ms) {
  if (!absl::GetFlag(FLAGS_trace)) return;
  std::string text;
  for (const proto::Candidate& candidate : search.state().candidates()) {
    text += fmt::format("{} {} {} {} {:.3f} {}\n", workload.task.name, arm, candidate.id(),
                        candidate.arm(), candidate.search().timing().ms() / best_ms,
                        search.proposals[candidate.id() - 1].schedule());
  }
  std::fputs(text.c_str(), stderr);
}

absl::StatusOr<Lessons> TrainOn(RecordedDevice& device, const Workload& workload) {
  LR_ASSIGN_OR_RETURN(
      const BenchedSearch search,
      RunBenchedSearch(device, workload, {.evaluations = absl::GetFlag(FLAGS_training_evals)}));
  fmt::print(stderr, "trained on {}\n", workload.task.name);
  TraceSearch(workload, "training", search, device.BestKnownMs(workload));
  return search.Teach(workload.task);
}

absl::Status StoreLessons(const std::vector<Lessons>& lessons, const std::string& but_task,
                          const std::filesystem::path& folder) {
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(folder, std::chrono::seconds(1)));
  for (const Lessons& one : lessons) {
    if (one.searches[0].origin().task() == but_task) continue;
    LR_RETURN_IF_ERROR(Learn(*records, one).status());
  }
  return absl::OkStatus();
}

// A search that never gets there counts as one evaluation more than it had.
WarmJson DescribeArm(const std::vector<BenchedSearch>& searches, double best_ms) {
  std::vector<int> needed;
  int missed = 0;
  for (const BenchedSearch& search : searches) {
    const std::optional<int> reached = search.EvaluationsToReach(kWithin * best_ms);
    needed.push_back(reached.value_or(search.state().evaluations() + 1));
    missed += reached ? 0 : 1;
  }
  return {{"mean", std::accumulate(needed.begin(), needed.end(), 0.0) / std::ssize(needed)},
          {"evaluations", needed},
          {"never_reached", missed}};
}

struct Arms {
  std::vector<BenchedSearch> cold, warm;
};

// The first seed of each arm spends all of its evaluations, to find the best time.
absl::StatusOr<Arms> RunArms(RecordedDevice& device, const Workload& workload,
                             const Advice& advice) {
  const bool quick = absl::GetFlag(FLAGS_quick);
  std::vector<std::future<absl::StatusOr<BenchedSearch>>> running;
  for (int seed = 0; seed < absl::GetFlag(FLAGS_seeds); ++seed) {
    for (const Advice* given : {static_cast<const Advice*>(nullptr), &advice}) {
      const SearchPlan plan{given, static_cast<uint64_t>(seed),
                            quick && given == nullptr ? 1 : absl::GetFlag(FLAGS_evals),
                            seed == 0 && !quick ? 0 : kWithin};
      running.push_back(std::async(std::launch::async, RunBenchedSearch, std::ref(device),
                                   std::cref(workload), plan));
    }
  }
  Arms arms;
  for (size_t k = 0; k < running.size(); ++k) {
    LR_ASSIGN_OR_RETURN((k % 2 == 1 ? arms.warm : arms.cold).emplace_back(), running[k].get());
  }
  return arms;
}

// No search here writes to the knowledge base, so none teaches another.
absl::StatusOr<WarmJson> CompareArms(RecordedDevice& device, const Workload& workload,
                                     const std::filesystem::path& knowledge) {
  LR_ASSIGN_OR_RETURN(const Advice advice, ReadAdvice(knowledge, workload.task, device.device()));
  // A search may have stopped at a time that has been beaten since. Replaying it costs nothing.
  Arms arms;
  double best_ms = -1;
  while (std::exchange(best_ms, device.BestKnownMs(workload)) != device.BestKnownMs(workload)) {
    LR_ASSIGN_OR_RETURN(arms, RunArms(device, workload, advice));
  }
  TraceSearch(workload, "warm", arms.warm[0], best_ms);
  WarmJson task = {{"name", workload.task.name},
                   {"best_known_ms", best_ms},
                   {"cold", DescribeArm(arms.cold, best_ms)},
                   {"warm", DescribeArm(arms.warm, best_ms)}};
  fmt::print(stderr, "{:28} cold {:24} warm {}\n", workload.task.name,
             task["cold"]["evaluations"].dump(), task["warm"]["evaluations"].dump());
  return task;
}

WarmJson SummariseArms(const std::vector<WarmJson>& tasks) {
  std::vector<std::string> at_once;
  std::vector<std::string> worse;
  double cold_sum = 0;
  double warm_sum = 0;
  double log_ratios = 0;
  for (const WarmJson& task : tasks) {
    const double cold = task["cold"]["mean"];
    const double warm = task["warm"]["mean"];
    if (warm > cold) worse.push_back(task["name"]);
    if (cold <= kAtOnce) {
      at_once.push_back(task["name"]);
      continue;
    }
    cold_sum += cold;
    warm_sum += warm;
    log_ratios += std::log(warm / cold);
  }
  const auto others = static_cast<double>(tasks.size() - at_once.size());
  return {{"solved_at_once_when_cold", at_once},
          {"made_worse", worse},
          {"other_tasks", tasks.size() - at_once.size()},
          {"mean_cold_evaluations", cold_sum / others},
          {"mean_warm_evaluations", warm_sum / others},
          {"ratio_of_means", warm_sum / cold_sum},
          {"geometric_mean_of_ratios", std::exp(log_ratios / others)}};
}

absl::Status RunWarmStart() {
  std::deque<Workload> training;
  std::deque<Workload> unseen;
  const Unrecorded unrecorded =
      absl::GetFlag(FLAGS_replay_only) ? Unrecorded::kRefuse : Unrecorded::kMeasure;
  LR_ASSIGN_OR_RETURN(const auto device,
                      RecordedDevice::Open(absl::GetFlag(FLAGS_recordings), unrecorded));
  const std::string trained = absl::GetFlag(FLAGS_knowledge);
  if (trained.empty()) {
    LR_ASSIGN_OR_RETURN(training, ReadWorkloads(absl::GetFlag(FLAGS_training), device->device()));
  }
  LR_ASSIGN_OR_RETURN(unseen, ReadWorkloads(absl::GetFlag(FLAGS_unseen), device->device(),
                                            absl::GetFlag(FLAGS_only)));
  const auto train = [&](const Workload& workload) { return TrainOn(*device, workload); };
  LR_ASSIGN_OR_RETURN(
      const auto lessons,
      InLanes<Lessons>(*device, training, train,
                       std::max<int>(kBenchLanes, std::thread::hardware_concurrency())));
  LR_ASSIGN_OR_RETURN(const auto scratch, PrivateFolder::Create());
  const std::filesystem::path knowledge =
      trained.empty() ? scratch->path() / "all" : std::filesystem::path(trained);
  if (trained.empty()) LR_RETURN_IF_ERROR(StoreLessons(lessons, "", knowledge));
  if (const std::string keep = absl::GetFlag(FLAGS_keep); !keep.empty()) {
    LR_RETURN_IF_ERROR(StoreLessons(lessons, "", keep));
  }

  const bool leave_one_out = absl::GetFlag(FLAGS_leave_one_out);
  const auto compare = [&](const Workload& workload) -> absl::StatusOr<WarmJson> {
    if (!leave_one_out) return CompareArms(*device, workload, knowledge);
    const std::filesystem::path others = scratch->path() / SafeFolderName(workload.key);
    LR_RETURN_IF_ERROR(StoreLessons(lessons, workload.task.name, others));
    return CompareArms(*device, workload, others);
  };
  LR_ASSIGN_OR_RETURN(const auto tasks,
                      InLanes<WarmJson>(*device, leave_one_out ? training : unseen, compare));
  const WarmJson results = {{"device", device->device().name()},
                            {"training_tasks", training.size()},
                            {"training_evaluations", absl::GetFlag(FLAGS_training_evals)},
                            {"evaluations", absl::GetFlag(FLAGS_evals)},
                            {"unrecorded_kernels", device->refused()},
                            {"summary", SummariseArms(tasks)},
                            {"tasks", tasks}};
  fmt::print("{}\n", results.dump(1));
  return absl::OkStatus();
}

}  // namespace
}  // namespace landrace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = landrace::RunWarmStart();
  if (!status.ok()) fmt::print(stderr, "{}\n", std::string(status.message()));
  return status.ok() ? 0 : 1;
}
