// Talks to Slurm through its commands. No text ever passes through a shell.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/campaigns/slurm_jobs.h"
#include "proto/store.pb.h"

namespace landrace {

constexpr int kMostSlurmWorkers = 100'000;

// These three give InvalidArgument, with a cause that names the text.
absl::Status CheckSbatchText(const std::string& text);
absl::Status CheckSbatchFlag(const std::string& flag);
// Of a time limit in any of Slurm's forms; infinite for none.
absl::StatusOr<double> SlurmMinutes(const std::string& time);

// Gives its standard output. The variables in `withheld` are left out of its environment.
absl::StatusOr<std::string> CallSlurm(const std::vector<std::string>& words,
                                      const std::vector<std::string>& withheld = {});

// Holds the jobs' script and logs.
std::filesystem::path SlurmFolder(const std::filesystem::path& run);
std::filesystem::path SlurmScript(const std::filesystem::path& run);
// Jobs are found by name, which unlike a number is never another's, and is known before sbatch is.
std::string SlurmJobName(const std::filesystem::path& run, SlurmRole role);

// Submits `landrace ARGUMENTS...` as the run's coordinator, or as its array of workers, to start
// after job `after` if there is one. Gives the job's id.
absl::StatusOr<std::string> SubmitJob(const std::filesystem::path& run,
                                      const proto::Settings& settings, SlurmRole role,
                                      const std::vector<std::string>& arguments,
                                      const std::string& after = "");

}  // namespace landrace
