#include "cli/campaigns/sbatch.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "archive/content_hash.h"
#include "archive/files.h"
#include "emitters/calls/llm_link.h"
#include "task/mistake.h"

namespace landrace {
namespace {

constexpr std::string_view kJobScript =
#include "cli/campaigns/job.sh.inc"
    ;

constexpr std::chrono::seconds kSlurmPatience(120);

// Inside a job, its own allocation's variables would be taken for requests, and reach the new job.
bool PassesToSlurm(const std::string& name, const std::vector<std::string>& withheld) {
  if (std::find(withheld.begin(), withheld.end(), name) != withheld.end()) return false;
  if (std::getenv("SLURM_JOB_ID") == nullptr || !name.starts_with("SLURM_")) return true;
  return name.starts_with("SLURM_CONF") || name == "SLURM_JWT" || name == "SLURM_CLUSTERS";
}

// In a group of its own, so that Ctrl-C cannot cut off a submission or a cancellation.
absl::StatusOr<pid_t> SpawnSlurmCommand(std::vector<std::string> words,
                                        const std::vector<std::string>& withheld,
                                        const std::filesystem::path& folder) {
  std::vector<char*> arguments, variables;
  for (std::string& word : words) arguments.push_back(word.data());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name(*variable, std::strcspn(*variable, "="));
    const bool formats = name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
    if (!formats && PassesToSlurm(name, withheld)) variables.push_back(*variable);
  }
  arguments.push_back(nullptr);
  variables.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    const std::filesystem::path file = folder / std::to_string(stream);
    posix_spawn_file_actions_addopen(&files, stream, file.c_str(), O_WRONLY | O_CREAT, 0600);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const int error =
      posix_spawnp(&process, arguments[0], &files, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return process;
  return absl::FailedPreconditionError(fmt::format(
      "cannot start {}: {}; Slurm's commands must be on PATH", words[0], std::strerror(error)));
}

// The coordinator needs no GPU, but the cluster's account and partition, unless it has its own.
proto::SlurmRequest RequestOfRole(const proto::SlurmSettings& slurm, SlurmRole role) {
  if (role == SlurmRole::kWorkers) return slurm.worker();
  proto::SlurmRequest request = slurm.coordinator();
  if (request.account().empty()) request.set_account(slurm.worker().account());
  if (!request.partition().empty()) return request;
  request.set_partition(slurm.worker().partition());
  if (request.time().empty()) request.set_time(slurm.worker().time());
  return request;
}

// Slurm reads % in the whole path as a pattern, unless there is a backslash, which it drops.
std::string OutputFlag(const std::filesystem::path& run, const std::string& role,
                       const std::string& pattern) {
  const std::string stem = SlurmFolder(run) / role;
  const bool plain = stem.find('\\') != std::string::npos;
  return fmt::format("--output={}.log", plain ? absl::StrReplaceAll(stem, {{"\\", "\\\\"}})
                                              : absl::StrReplaceAll(stem, {{"%", "%%"}}) + pattern);
}

absl::Status AddRequestWords(const proto::SlurmRequest& request, std::vector<std::string>& words) {
  constexpr double kShortestToWarn = 5;  // Minutes; the warning can come two before the end.
  const std::string cpus = request.cpus() > 0 ? std::to_string(request.cpus()) : "";
  for (const auto& [flag, value] : {std::pair{"--partition=", request.partition()},
                                    {"--time=", request.time()},
                                    {"--account=", request.account()},
                                    {"--mem=", request.memory()},
                                    {"--cpus-per-task=", cpus}}) {
    if (!value.empty()) words.push_back(flag + value);
  }
  if (SlurmMinutes(request.time()).value_or(kShortestToWarn) >= kShortestToWarn) {
    words.emplace_back("--signal=B:USR1@60");
  }
  for (const std::string& flag : request.flags()) {
    LR_RETURN_IF_ERROR(CheckSbatchFlag(flag));  // A stored run may be someone else's.
    words.push_back(flag);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckSbatchText(const std::string& text) {
  if (std::none_of(text.begin(), text.end(), absl::ascii_iscntrl)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("{} has a line end or another control character", front::Quoted(text)));
}

absl::Status CheckSbatchFlag(const std::string& flag) {
  LR_RETURN_IF_ERROR(CheckSbatchText(flag));
  const std::string name = flag.substr(0, flag.find('='));
  if (!name.starts_with("--") || name.size() == 2 || name.find(' ') != std::string::npos) {
    return absl::InvalidArgumentError(fmt::format(
        "each of sbatch's flags is one word, as in --qos=high; not {}", front::Quoted(flag)));
  }
  // sbatch takes any start of a name.
  for (const std::string_view own : {"--array", "--chdir", "--clusters", "--job-name", "--parsable",
                                     "--test-only", "--wait", "--wrap"}) {
    if (!own.starts_with(name)) continue;
    return absl::InvalidArgumentError(
        fmt::format("{} would keep landrace from running or finding its jobs", own));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> SlurmMinutes(const std::string& time) {
  const std::string word = absl::AsciiStrToLower(time);
  if (word == "unlimited" || word == "infinite") return HUGE_VAL;
  const size_t dash = time.find('-');
  const std::vector<std::string> parts = absl::StrSplit(time, absl::ByAnyChar("-:"));
  const std::vector<double> units = {24 * 60, 60, 1, 1.0 / 60};
  size_t unit = dash != std::string::npos ? 0 : parts.size() == 3 ? 1 : 2;
  bool valid = unit + parts.size() <= units.size() && time.rfind('-') == dash &&
               (dash == std::string::npos || dash < time.find(':'));
  double minutes = 0;
  for (const std::string& part : parts) {
    uint32_t count = 0;
    valid = valid && absl::SimpleAtoi(part, &count);
    if (valid) minutes += count * units[unit++];
  }
  if (valid) return minutes == 0 ? HUGE_VAL : minutes;
  return absl::InvalidArgumentError(fmt::format(
      "Slurm's times are minutes, H:MM:SS or DAYS-H:MM:SS, not {}", front::Quoted(time)));
}

absl::StatusOr<std::string> CallSlurm(const std::vector<std::string>& words,
                                      const std::vector<std::string>& withheld) {
  LR_ASSIGN_OR_RETURN(const auto folder, PrivateFolder::Create());
  LR_ASSIGN_OR_RETURN(const pid_t process, SpawnSlurmCommand(words, withheld, folder->path()));
  const auto deadline = std::chrono::steady_clock::now() + kSlurmPatience;
  int status = 0;
  while (waitpid(process, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) kill(-process, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (status == 0) return FileContents(folder->path() / "1").value_or("");
  std::string said = FileContents(folder->path() / "2").value_or("");
  absl::StripAsciiWhitespace(&said);
  return absl::UnavailableError(said.empty() ? words[0] + " failed, or did not answer" : said);
}

std::filesystem::path SlurmFolder(const std::filesystem::path& run) {
  return std::filesystem::absolute(run) / "slurm";
}

std::filesystem::path SlurmScript(const std::filesystem::path& run) {
  return SlurmFolder(run) / "job.sh";
}

std::string SlurmJobName(const std::filesystem::path& run, SlurmRole role) {
  std::error_code ignored;
  return fmt::format("landrace-{}-{:016x}", role == SlurmRole::kWorkers ? "worker" : "coordinator",
                     ContentHash(std::filesystem::canonical(run, ignored).string()));
}

absl::StatusOr<std::string> SubmitJob(const std::filesystem::path& run,
                                      const proto::Settings& settings, SlurmRole role,
                                      const std::vector<std::string>& arguments,
                                      const std::string& after) {
  const std::filesystem::path script = SlurmScript(run);
  LR_RETURN_IF_ERROR(WriteAtomically(script, kJobScript));
  std::vector<std::string> words = {"sbatch", "--ntasks=1", "--requeue", "--open-mode=append"};
  std::vector<std::string> withheld;
  if (role == SlurmRole::kWorkers) {
    const std::string gpus = settings.slurm().gpus().empty() ? "1" : settings.slurm().gpus();
    withheld = KeyVariables(settings.llm());
    words.push_back(fmt::format("--array=0-{}", std::max(settings.slurm().workers(), 1) - 1));
    words.push_back(OutputFlag(run, "worker", "-%A_%a"));
    if (gpus != "0") words.push_back("--gres=gpu:" + gpus);
  } else {
    words.push_back(OutputFlag(run, "coordinator", "-%j"));
  }
  withheld.emplace_back("CUDA_VISIBLE_DEVICES");  // It speaks of this machine.
  if (!after.empty()) words.push_back("--dependency=after:" + after);
  LR_RETURN_IF_ERROR(AddRequestWords(RequestOfRole(settings.slurm(), role), words));
  // A flag that lacks its value takes the next word, which must not be the script.
  words.insert(words.end(), {"--nodes=1", "--parsable", "--job-name=" + SlurmJobName(run, role),
                             "--chdir=" + SlurmFolder(run).string(), script,
                             std::filesystem::read_symlink("/proc/self/exe")});
  words.insert(words.end(), arguments.begin(), arguments.end());
  const absl::StatusOr<std::string> answer = CallSlurm(words, withheld);
  if (absl::IsUnavailable(answer.status())) {
    return absl::UnavailableError("Slurm refused the job: " +
                                  std::string(answer.status().message()));
  }
  LR_RETURN_IF_ERROR(answer.status());
  const size_t digits = answer->find_first_of("0123456789");
  if (digits == std::string::npos) return absl::UnavailableError("sbatch gave no job's number");
  return answer->substr(digits, answer->find_first_not_of("0123456789", digits) - digits);
}

}  // namespace landrace
