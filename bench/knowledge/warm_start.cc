// How many evaluations a search needs to come within 3% of the best known time, with and without
// knowledge. It prints a line for each task, and its results as JSON. See docs/knowledge.md.
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>
#include <numeric>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_split.h"
#include "archive/content_hash.h"
#include "bench/knowledge/benched_search.h"
#include "emitters/schedule.h"
#include "knowledge/learning.h"
#include "task/task_file.h"

ABSL_FLAG(std::string, training, "bench/knowledge/training.yaml", "Tasks to learn from");
ABSL_FLAG(std::string, unseen, "bench/knowledge/unseen.yaml", "Tasks to measure on");
ABSL_FLAG(std::string, recordings, "warm-start.recordings", "Measurements to reuse and add to");
ABSL_FLAG(std::string, keep, "", "A new folder for the trained knowledge base");
ABSL_FLAG(int, training_evals, 160, "For each training task");
ABSL_FLAG(int, evals, 200, "For each cold search");
ABSL_FLAG(int, warm_evals, 0, "For each warm search, if not as many");
ABSL_FLAG(int, seeds, 5, "For each task and arm");
ABSL_FLAG(bool, leave_one_out, false, "Measure on each training task, having learned the others");
ABSL_FLAG(bool, replay_only, false, "Use no device; an unrecorded kernel counts as a failure");

namespace landrace {
namespace {

using WarmJson = nlohmann::ordered_json;

constexpr double kWithin = 1.03;
constexpr double kAtOnce = 2;  // The plain program, and the generator's first guess.

// Task files, with a line of three dashes between them.
absl::StatusOr<std::deque<Workload>> ReadWorkloads(const std::string& file,
                                                   const proto::Device& device) {
  const std::optional<std::string> text = FileContents(file);
  if (!text) return absl::InvalidArgumentError("cannot read " + file);
  std::deque<Workload> workloads;
  for (const std::string& one : std::vector<std::string>(absl::StrSplit(*text, "\n---\n"))) {
    Workload& workload = workloads.emplace_back();
    LR_ASSIGN_OR_RETURN(workload.task, ParseTask(one, file));
    LR_ASSIGN_OR_RETURN(const proto::Proposal plain, ProposePlainProgram(workload.task, device));
    workload.anchor = plain.kernel();
    workload.key = fmt::format("{} {:x}", workload.task.name, SourceHash(plain.kernel()));
  }
  return workloads;
}

absl::StatusOr<std::vector<Lessons>> Train(RecordedDevice& device,
                                           const std::deque<Workload>& training) {
  std::vector<Lessons> lessons;
  for (const Workload& workload : training) {
    const auto start = std::chrono::steady_clock::now();
    LR_ASSIGN_OR_RETURN(
        const BenchedSearch search,
        RunBenchedSearch(device, workload, nullptr, 0, absl::GetFlag(FLAGS_training_evals)));
    LR_ASSIGN_OR_RETURN(lessons.emplace_back(), search.Teach(workload.task));
    const proto::Candidate* best = search.state().Leader();
    fmt::print(stderr, "trained on {} in {:.1f} s: {}\n", workload.task.name,
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
               best != nullptr ? search.proposals[best->id() - 1].schedule() : "no kernel");
  }
  return lessons;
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

// No search here writes to the knowledge base, so none teaches another.
absl::StatusOr<WarmJson> CompareArms(RecordedDevice& device, const Workload& workload,
                                     const std::filesystem::path& knowledge) {
  LR_ASSIGN_OR_RETURN(const Advice advice, ReadAdvice(knowledge, workload.task, device.device()));
  const int evals = absl::GetFlag(FLAGS_evals);
  const int warm_evals = absl::GetFlag(FLAGS_warm_evals);
  std::vector<std::future<absl::StatusOr<BenchedSearch>>> running;
  for (int k = 0; k < 2 * absl::GetFlag(FLAGS_seeds); ++k) {
    const bool warm = k % 2 == 1;
    running.push_back(std::async(std::launch::async, RunBenchedSearch, std::ref(device),
                                 std::cref(workload), warm ? &advice : nullptr, k / 2,
                                 warm && warm_evals > 0 ? warm_evals : evals));
  }
  std::vector<BenchedSearch> cold;
  std::vector<BenchedSearch> warm;
  for (size_t k = 0; k < running.size(); ++k) {
    LR_ASSIGN_OR_RETURN((k % 2 == 1 ? warm : cold).emplace_back(), running[k].get());
  }
  const double best_ms = device.BestKnownMs(workload);
  WarmJson task = {{"name", workload.task.name},
                   {"best_known_ms", best_ms},
                   {"cold", DescribeArm(cold, best_ms)},
                   {"warm", DescribeArm(warm, best_ms)}};
  fmt::print(stderr, "{:28} cold {:24} warm {}\n", workload.task.name,
             task["cold"]["evaluations"].dump(), task["warm"]["evaluations"].dump());
  return task;
}

WarmJson SummariseArms(const WarmJson& tasks) {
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
  LR_ASSIGN_OR_RETURN(const auto device, RecordedDevice::Open(absl::GetFlag(FLAGS_recordings),
                                                              absl::GetFlag(FLAGS_replay_only)));
  LR_ASSIGN_OR_RETURN(training, ReadWorkloads(absl::GetFlag(FLAGS_training), device->device()));
  LR_ASSIGN_OR_RETURN(unseen, ReadWorkloads(absl::GetFlag(FLAGS_unseen), device->device()));
  LR_ASSIGN_OR_RETURN(const std::vector<Lessons> lessons, Train(*device, training));
  LR_ASSIGN_OR_RETURN(const auto scratch, PrivateFolder::Create());
  std::filesystem::path knowledge = scratch->path() / "all";
  LR_RETURN_IF_ERROR(StoreLessons(lessons, "", knowledge));
  if (const std::string keep = absl::GetFlag(FLAGS_keep); !keep.empty()) {
    LR_RETURN_IF_ERROR(StoreLessons(lessons, "", keep));
  }

  const bool leave_one_out = absl::GetFlag(FLAGS_leave_one_out);
  WarmJson tasks = WarmJson::array();
  for (const Workload& workload : leave_one_out ? training : unseen) {
    if (leave_one_out) {
      knowledge = scratch->path() / std::to_string(tasks.size());
      LR_RETURN_IF_ERROR(StoreLessons(lessons, workload.task.name, knowledge));
    }
    LR_ASSIGN_OR_RETURN(tasks.emplace_back(), CompareArms(*device, workload, knowledge));
  }
  const WarmJson results = {{"device", device->device().name()},
                            {"training_tasks", training.size()},
                            {"training_evaluations", absl::GetFlag(FLAGS_training_evals)},
                            {"evaluations", absl::GetFlag(FLAGS_evals)},
                            {"unrecorded_kernels", device->unrecorded()},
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
