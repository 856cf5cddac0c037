// How many evaluations a search needs to come within 3% of the best known time, with and without
// knowledge. It prints a line for each task, and its results as JSON. See docs/knowledge.md.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <thread>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "archive/store.h"
#include "bench/knowledge/arm_figures.h"
#include "bench/knowledge/workloads.h"
#include "knowledge/learning.h"

ABSL_FLAG(std::string, training, "bench/knowledge/training.yaml", "Tasks to learn from");
ABSL_FLAG(std::string, unseen, "bench/knowledge/unseen.yaml", "Tasks to measure on");
ABSL_FLAG(std::string, recordings, "warm-start.recordings", "Measurements to reuse and add to");
ABSL_FLAG(std::string, keep, "", "A new folder for the trained knowledge base");
ABSL_FLAG(std::string, knowledge, "", "One that --keep made, in place of training");
ABSL_FLAG(std::string, only, "", "Measure only these tasks, with commas between them");
ABSL_FLAG(bool, nearest, true, "Also run the arm with only the nearest task's best genome");
ABSL_FLAG(bool, quick, false, "Run only the warm arm, and only until it gets there");
ABSL_FLAG(int, training_evals, 160, "For each training task");
ABSL_FLAG(int, evals, 200, "The most for each measured search");
ABSL_FLAG(int, seeds, 5, "For each task and arm");
ABSL_FLAG(bool, leave_one_out, false, "Measure on each training task, having learned the others");
ABSL_FLAG(bool, trace, false, "List the candidates of the first seeds");
ABSL_FLAG(bool, replay_only, false, "Use no device; an unrecorded kernel counts as a failure");

namespace landrace {
namespace {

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

// Where a knowledge base came from.
absl::StatusOr<WarmJson> DescribeKnowledge(const std::filesystem::path& folder) {
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(folder));
  LR_ASSIGN_OR_RETURN(const proto::KnowledgeStats stats, records->Stats());
  if (stats.searches() == 0) {
    return absl::InvalidArgumentError(folder.string() + " holds no knowledge");
  }
  const std::map<std::string, int64_t> devices(stats.devices().begin(), stats.devices().end());
  return WarmJson{
      {"searches", stats.searches()}, {"insights", stats.insights()}, {"devices", devices}};
}

absl::StatusOr<WarmJson> CompareArms(RecordedDevice& device, const Workload& workload,
                                     const std::filesystem::path& knowledge) {
  const ArmsPlan plan{absl::GetFlag(FLAGS_evals), absl::GetFlag(FLAGS_seeds),
                      absl::GetFlag(FLAGS_nearest), absl::GetFlag(FLAGS_quick)};
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToRead(knowledge));
  LR_ASSIGN_OR_RETURN(const SearchedArms arms, SearchArms(device, workload, *records, plan));
  WarmJson task = DescribeArms(workload.task.name, arms);
  if (!plan.quick) task["ratios"] = RatiosOfArms({task});
  std::string line = fmt::format("{:28}", workload.task.name);
  for (const KnowledgeArm arm : {kColdArm, kWarmArm, kNearestArm}) {
    if (arms.searches[arm].empty()) continue;
    const char* name = kKnowledgeArmNames[arm];
    if (arm != kColdArm) TraceSearch(workload, name, arms.searches[arm][0], arms.best_known_ms);
    line += fmt::format(" {} {:24}", name, task[name]["evaluations"].dump());
  }
  fmt::print(stderr, "{}\n", line);
  return task;
}

// Before a device is opened, so that a mistake costs none of its time.
absl::Status CheckWarmStartFlags() {
  if (std::min({absl::GetFlag(FLAGS_evals), absl::GetFlag(FLAGS_training_evals),
                absl::GetFlag(FLAGS_seeds)}) < 1) {
    return absl::InvalidArgumentError("--evals, --training_evals and --seeds must be at least 1");
  }
  const std::string trained = absl::GetFlag(FLAGS_knowledge);
  if (trained.empty()) return absl::OkStatus();
  if (!absl::GetFlag(FLAGS_keep).empty() || absl::GetFlag(FLAGS_leave_one_out)) {
    return absl::InvalidArgumentError(
        "--keep and --leave_one_out need training, which --knowledge takes the place of");
  }
  return DescribeKnowledge(trained).status();
}

absl::Status RunWarmStart() {
  LR_RETURN_IF_ERROR(CheckWarmStartFlags());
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
  // With more tasks than lanes, a device would load one again for nearly every kernel. On a CPU, a
  // lane pauses only its own compilers while it takes samples.
  const int lanes = absl::GetFlag(FLAGS_replay_only)
                        ? std::max<int>(kBenchLanes, std::thread::hardware_concurrency())
                    : device->device().is_cpu() ? 1
                                                : kBenchLanes;
  LR_ASSIGN_OR_RETURN(const auto lessons, InLanes<Lessons>(*device, training, train, lanes));
  LR_ASSIGN_OR_RETURN(const auto scratch, PrivateFolder::Create());
  const std::filesystem::path knowledge =
      trained.empty() ? scratch->path() / "all" : std::filesystem::path(trained);
  if (trained.empty()) LR_RETURN_IF_ERROR(StoreLessons(lessons, "", knowledge));
  if (const std::string keep = absl::GetFlag(FLAGS_keep); !keep.empty()) {
    LR_RETURN_IF_ERROR(StoreLessons(lessons, "", keep));
  }

  LR_ASSIGN_OR_RETURN(WarmJson source, DescribeKnowledge(knowledge));
  source["from_another_device"] = !source["devices"].contains(device->device().name());

  const bool leave_one_out = absl::GetFlag(FLAGS_leave_one_out);
  const auto compare = [&](const Workload& workload) -> absl::StatusOr<WarmJson> {
    if (!leave_one_out) return CompareArms(*device, workload, knowledge);
    const std::filesystem::path others = scratch->path() / SafeFolderName(workload.key);
    LR_RETURN_IF_ERROR(StoreLessons(lessons, workload.task.name, others));
    return CompareArms(*device, workload, others);
  };
  LR_ASSIGN_OR_RETURN(
      const auto tasks,
      InLanes<WarmJson>(*device, leave_one_out ? training : unseen, compare, lanes));
  const WarmJson results = {
      {"device", device->device().name()},
      {"knowledge", source},
      {"training_tasks", training.size()},
      {"training_evaluations", absl::GetFlag(FLAGS_training_evals)},
      {"evaluations", absl::GetFlag(FLAGS_evals)},
      {"seeds", absl::GetFlag(FLAGS_seeds)},
      {"unrecorded_kernels", device->refused()},
      {"summary", SummariseArms(tasks)},
      {"ratios", absl::GetFlag(FLAGS_quick) ? WarmJson() : RatiosOfArms(tasks)},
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
