#include "cli/campaigns/slurm_jobs.h"

#include <unistd.h>

#include <sstream>

#include "cli/campaigns/sbatch.h"

namespace landrace {
namespace {

std::string OwnJobsFlag() { return "--user=" + std::to_string(getuid()); }

}  // namespace

absl::StatusOr<std::vector<SlurmJob>> LiveSlurmJobs(const std::filesystem::path& run) {
  std::vector<SlurmJob> jobs;
  std::error_code ignored;
  if (!std::filesystem::exists(SlurmScript(run), ignored)) return jobs;
  const std::string coordinator = SlurmJobName(run, SlurmRole::kCoordinator);
  const std::string workers = SlurmJobName(run, SlurmRole::kWorkers);
  LR_ASSIGN_OR_RETURN(const std::string table,
                      CallSlurm({"squeue", "--noheader", "--all", "--array", OwnJobsFlag(),
                                 "--name=" + coordinator + "," + workers, "--format=%j %i %T"}));
  std::istringstream lines(table);
  SlurmJob job;
  for (std::string name; lines >> name >> job.id >> job.state;) {
    job.role = name == coordinator ? SlurmRole::kCoordinator : SlurmRole::kWorkers;
    jobs.push_back(job);
  }
  return jobs;
}

absl::Status CancelSlurmRole(const std::filesystem::path& run, SlurmRole role) {
  return CallSlurm({"scancel", OwnJobsFlag(), "--name=" + SlurmJobName(run, role)}).status();
}

absl::StatusOr<int> CancelSlurmJobs(const std::filesystem::path& run) {
  LR_ASSIGN_OR_RETURN(const std::vector<SlurmJob> jobs, LiveSlurmJobs(run));
  if (jobs.empty()) return 0;
  LR_RETURN_IF_ERROR(CancelSlurmRole(run, SlurmRole::kCoordinator));
  LR_RETURN_IF_ERROR(CancelSlurmRole(run, SlurmRole::kWorkers));
  return static_cast<int>(jobs.size());
}

}  // namespace landrace
