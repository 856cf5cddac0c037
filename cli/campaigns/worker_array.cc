#include "cli/campaigns/worker_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "cli/campaigns/sbatch.h"
#include "cli/shell/words.h"

namespace landrace {
namespace {

constexpr std::chrono::seconds kLongestSqueuePause(30);
constexpr int kFruitlessArrays = 3;

}  // namespace

WorkerArray::WorkerArray(const Store& store, std::vector<std::string> arguments)
    : store_(store), arguments_(std::move(arguments)) {}

absl::StatusOr<std::string> WorkerArray::Start(const std::string& after) {
  LR_ASSIGN_OR_RETURN(const std::vector<SlurmJob> jobs, LiveSlurmJobs(store_.folder()));
  for (const SlurmJob& job : jobs) {
    if (job.role != SlurmRole::kWorkers || job.state == "COMPLETING") continue;
    std::string id = job.id.substr(0, job.id.find('_'));
    Tell(fmt::format("slurm: going on with the workers of job {}", id));
    return id;
  }
  return Submit(after);
}

absl::StatusOr<std::string> WorkerArray::Submit(const std::string& after) {
  int64_t evaluations = 0;
  for (const TaskState& task : store_.state().tasks()) evaluations += task.evaluations();
  fruitless_ = std::exchange(evaluations_, evaluations) == evaluations ? fruitless_ + 1 : 0;
  if (fruitless_ >= kFruitlessArrays) {
    return absl::UnavailableError(
        fmt::format("the workers' jobs ended {} times without a result; their logs are in {}",
                    fruitless_, SlurmFolder(store_.folder()).string()));
  }
  const proto::Settings& settings = store_.state().settings();
  LR_ASSIGN_OR_RETURN(std::string id,
                      SubmitJob(store_.folder(), settings, SlurmRole::kWorkers, arguments_, after));
  Tell(fmt::format("slurm: submitted job {}, an array of {}; logs go to {}", id,
                   std::max(settings.slurm().workers(), 1), SlurmFolder(store_.folder()).string()));
  last_poll_ = std::chrono::steady_clock::now();
  return id;
}

absl::Status WorkerArray::Tend() {
  if (!poll_.valid()) {
    if (std::chrono::steady_clock::now() - last_poll_ >= pause_) {
      poll_ = std::async(std::launch::async, LiveSlurmJobs, store_.folder());
    }
    return absl::OkStatus();
  }
  if (poll_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return absl::OkStatus();
  const absl::StatusOr<std::vector<SlurmJob>> jobs = poll_.get();
  last_poll_ = std::chrono::steady_clock::now();
  pause_ = std::min(2 * pause_, kLongestSqueuePause);
  if (jobs.ok()) return Review(*jobs);
  // Running jobs outlast an outage of Slurm's controller, and so does the run.
  const std::string warning = "warning: " + std::string(jobs.status().message());
  if (std::exchange(told_, warning) != warning) Tell(warning);
  return absl::OkStatus();
}

absl::Status WorkerArray::Review(const std::vector<SlurmJob>& jobs) {
  std::map<std::string, int> states;
  for (const SlurmJob& job : jobs) {
    if (job.role == SlurmRole::kWorkers) ++states[absl::AsciiStrToLower(job.state)];
  }
  std::string line;
  for (const auto& [state, count] : states) {
    line += fmt::format("{}{} {}", line.empty() ? "slurm: workers: " : ", ", count, state);
  }
  if (line.empty() || line != told_) pause_ = std::chrono::seconds(2);
  if (std::exchange(told_, line) != line && !line.empty()) Tell(line);
  const std::vector<TaskState>& tasks = store_.state().tasks();
  const bool done = std::all_of(tasks.begin(), tasks.end(),
                                [](const TaskState& task) { return task.finished(); });
  return states.empty() && !done ? Submit("").status() : absl::OkStatus();
}

void WorkerArray::Cancel() const {
  const absl::Status status = CancelSlurmRole(store_.folder(), SlurmRole::kWorkers);
  if (status.ok()) return;
  Tell(fmt::format("warning: {}; `scancel --name={}` ends the workers",
                   std::string(status.message()),
                   SlurmJobName(store_.folder(), SlurmRole::kWorkers)));
}

}  // namespace landrace
