#include "cli/campaigns/new_run.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "absl/time/clock.h"
#include "archive/store_folder.h"
#include "cli/campaigns/sbatch.h"
#include "cli/flags/staffing.h"
#include "cli/shell/words.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

// Making the folder claims it, so two runs that start together get one each.
absl::StatusOr<std::filesystem::path> ClaimFreshFolder(const std::string& task_name) {
  const std::string stem =
      fmt::format("runs/{}-{}", SafeFolderName(task_name),
                  absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone()));
  std::error_code error;
  std::filesystem::create_directory("runs", error);
  for (int copy = 1; !error; ++copy) {
    std::string folder = copy == 1 ? stem : fmt::format("{}-{}", stem, copy);
    if (std::filesystem::create_directory(folder, error)) return folder;
  }
  return absl::InvalidArgumentError(
      fmt::format("cannot make a folder under runs/: {}; give --out", error.message()));
}

// The target that all of the tasks' own kernels are for, if there is just one.
proto::Target TargetOfOwnKernels(const std::vector<proto::Task>& tasks) {
  std::set<proto::Target> targets;
  for (const proto::Task& task : tasks) {
    for (const auto* files : {&task.references(), &task.starts()}) {
      for (const proto::KernelFile& file : *files) {
        targets.insert(TargetOfFile(file.file().name()));
      }
    }
  }
  return targets.size() == 1 ? *targets.begin() : proto::TARGET_UNSPECIFIED;
}

}  // namespace

absl::Status CheckOutFolder(const Flag& out, const Flag& from) {
  if (out == "") return absl::InvalidArgumentError("--out takes a folder, not ''");
  if (out) LR_RETURN_IF_ERROR(Store::CheckVacant(*out));
  std::error_code error;
  const std::filesystem::path old = std::filesystem::canonical(from.value_or(""), error);
  if (error) return absl::OkStatus();
  const auto place = weakly_canonical(std::filesystem::absolute(out.value_or("runs")), error);
  if (std::mismatch(old.begin(), old.end(), place.begin(), place.end()).first != old.end()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format(
      "the new run would lie inside {}, which --from leaves untouched; give another --out", *from));
}

absl::StatusOr<std::unique_ptr<Venue>> OpenNewVenue(const proto::Settings& settings,
                                                    const Staffing& staffing,
                                                    const std::vector<proto::Task>& tasks) {
  proto::Device required;
  required.set_target(settings.target());
  if (settings.target() == proto::TARGET_UNSPECIFIED && settings.targets().empty()) {
    required.set_target(TargetOfOwnKernels(tasks));
  }
  return Venue::Open(staffing, required, settings);
}

absl::StatusOr<std::unique_ptr<Store>> MakeRunFolder(const Flag& out,
                                                     const proto::Settings& settings,
                                                     const std::vector<proto::Task>& tasks,
                                                     const StateDir& state_dir,
                                                     const std::vector<proto::Event>& more) {
  std::filesystem::path folder = out.value_or("");
  if (!out) {
    LR_ASSIGN_OR_RETURN(folder, ClaimFreshFolder(tasks[0].name()));
  }
  LR_ASSIGN_OR_RETURN(auto store, Store::Create(folder, settings, tasks, state_dir, more));
  Tell(fmt::format("run folder: {}", folder.string()));
  return store;
}

void DiscardNewRun(std::unique_ptr<Store> store) {
  const std::filesystem::path folder = store->folder();
  store.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder / kStoreFolder, ignored);
  for (const auto& made : {SlurmScript(folder), SlurmFolder(folder), folder}) {
    std::filesystem::remove(made, ignored);
  }
}

absl::StatusOr<NewRun> OpenNewRun(const Flag& out, const proto::Settings& settings,
                                  const Staffing& staffing, const std::vector<proto::Task>& tasks) {
  LR_RETURN_IF_ERROR(CheckOutFolder(out));
  NewRun run;
  LR_ASSIGN_OR_RETURN(run.venue, OpenNewVenue(settings, staffing, tasks));
  LR_ASSIGN_OR_RETURN(run.store, MakeRunFolder(out, settings, tasks));
  return run;
}

}  // namespace landrace
