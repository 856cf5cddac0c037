#include "cli/campaigns/loader.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "cli/campaigns/task_finder.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/settings.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/torch/torch_import.h"
#include "task/source_text.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

constexpr size_t kMostCampaignTasks = 100'000;

// One file at one choice of sizes.
struct TaskLoad {
  const TaskEntry* entry = nullptr;
  std::filesystem::path file;
  bool named = false;
  DimOverrides sizes;  // The entry's, but for those that --set gives.

  absl::Status status;
  std::vector<Task> tasks;
  std::set<std::string> dims;
};

std::string WholePathOf(const std::filesystem::path& file) {
  return (std::filesystem::current_path() / file).lexically_normal();
}

absl::Status RefusedAt(const TaskEntry& entry, const std::string& cause) {
  return absl::InvalidArgumentError(entry.place + cause);
}

absl::StatusOr<std::vector<DimOverrides>> SizeChoices(const TaskEntry& entry,
                                                      const DimOverrides& given) {
  std::vector<DimOverrides> choices(1);
  for (const auto& [dim, sizes] : entry.sizes) {
    if (given.contains(dim)) continue;
    if (choices.size() * sizes.size() > kMostCampaignTasks) {
      return RefusedAt(entry, fmt::format("this gives over {} tasks", kMostCampaignTasks));
    }
    std::vector<DimOverrides> longer;
    for (const DimOverrides& choice : choices) {
      for (const int64_t size : sizes) longer.emplace_back(choice)[dim] = size;
    }
    choices = std::move(longer);
  }
  return choices;
}

// What a campaign or a pattern asks for twice is loaded once.
absl::StatusOr<std::vector<TaskLoad>> PlanLoads(const std::vector<TaskEntry>& entries,
                                                const DimOverrides& given) {
  std::vector<TaskLoad> loads;
  std::set<std::tuple<std::string, DimOverrides, std::string, bool, bool, Flag>> planned;
  for (const TaskEntry& entry : entries) {
    const absl::StatusOr<FoundFiles> found = FindTaskFiles(entry.base, entry.pattern);
    if (!found.ok()) return RefusedAt(entry, std::string(found.status().message()));
    if (!entry.name.empty() && !found->named) return RefusedAt(entry, "'name' is for one file");
    LR_ASSIGN_OR_RETURN(const std::vector<DimOverrides> choices, SizeChoices(entry, given));
    if (loads.size() + found->files.size() * choices.size() > kMostCampaignTasks) {
      return RefusedAt(entry, fmt::format("this gives over {} tasks", kMostCampaignTasks));
    }
    if (std::none_of(found->files.begin(), found->files.end(), TakesTorchFlags)) {
      WarnOfIdleTorchFlags(entry.torch, entry.place);
    }
    for (const std::filesystem::path& file : found->files) {
      const std::string path = WholePathOf(file);
      const TorchFlags torch = TakesTorchFlags(file) ? entry.torch : TorchFlags();
      for (const DimOverrides& sizes : choices) {
        if (planned.emplace(path, sizes, entry.name, torch.eval, torch.tf32, torch.tune_at)
                .second ||
            (found->named && entry.place.empty())) {
          loads.push_back({&entry, file, found->named, sizes});
        }
      }
    }
  }
  return loads;
}

// Among several files, an override from --set goes to those that have its dim.
absl::Status LoadYamlTask(DimOverrides overrides, bool alone, TaskLoad& load) {
  if (RoleOfYaml(load.file) == YamlRole::kCampaign) {
    return absl::InvalidArgumentError(
        fmt::format("{} is a campaign, which another cannot hold", load.file.string()));
  }
  if (!alone && !overrides.empty()) {
    LR_ASSIGN_OR_RETURN(const Task as_written, LoadTask(load.file, load.sizes));
    std::erase_if(overrides, [&](const auto& dim) { return !as_written.dims.contains(dim.first); });
  }
  overrides.insert(load.sizes.begin(), load.sizes.end());
  LR_ASSIGN_OR_RETURN(load.tasks, LoadTaskSizes(load.file, overrides));
  for (const auto& [dim, size] : overrides) load.dims.insert(dim);
  return absl::OkStatus();
}

absl::Status LoadTorchTasks(const DimOverrides& given, const TorchFlags& flags,
                            const std::vector<TaskLoad*>& loads) {
  std::vector<TorchRequest> requests;
  for (const TaskLoad* load : loads) {
    TorchRequest& request = requests.emplace_back(TorchRequest{load->file, given, flags});
    request.overrides.insert(load->sizes.begin(), load->sizes.end());
    request.flags.eval |= load->entry->torch.eval;
    request.flags.tf32 |= load->entry->torch.tf32;
    if (!flags.tune_at) request.flags.tune_at = load->entry->torch.tune_at;
  }
  LR_ASSIGN_OR_RETURN(std::vector<TorchImport> imports, ImportTorchFiles(requests));
  for (size_t i = 0; i < loads.size(); ++i) {
    TaskLoad& load = *loads[i];
    if (!imports[i].remark.empty()) Tell(imports[i].remark);
    load.status = imports[i].status;
    load.tasks = std::move(imports[i].tasks);
    load.dims = std::move(imports[i].dims);
    for (const auto& [dim, size] : load.sizes) {
      if (load.dims.contains(dim)) continue;
      load.status.Update(absl::InvalidArgumentError(
          fmt::format("{} assigns no whole number to '{}'", load.file.string(), dim)));
    }
  }
  return absl::OkStatus();
}

absl::Status RefusalOfNamed(const TaskLoad& load) {
  if (load.status.ok() || !load.named) return absl::OkStatus();
  return {load.status.code(), load.entry->place + std::string(load.status.message())};
}

// Task files come first, so that a mistake in one is told before PyTorch is started.
absl::Status LoadEach(const DimOverrides& given, const TorchFlags& flags,
                      std::vector<TaskLoad>& loads) {
  std::vector<TaskLoad*> torch;
  for (TaskLoad& load : loads) {
    if (Interrupted()) return absl::CancelledError("interrupted");
    if (IsTorchFile(load.file)) {
      torch.push_back(&load);
    } else {
      load.status = LoadYamlTask(given, loads.size() == 1, load);
      LR_RETURN_IF_ERROR(RefusalOfNamed(load));
    }
  }
  if (!torch.empty()) LR_RETURN_IF_ERROR(LoadTorchTasks(given, flags, torch));
  for (const TaskLoad* load : torch) LR_RETURN_IF_ERROR(RefusalOfNamed(*load));
  return absl::OkStatus();
}

// That of all its tasks, which a run-time dim gives endings of their own.
std::string StemOfLoad(const TaskLoad& load) {
  const Task& task = load.tasks.front();
  return task.run_time != nullptr ? task.run_time->family() : task.name;
}

std::string WantedStem(const TaskLoad& load) {
  return load.entry->name.empty() ? StemOfLoad(load) : load.entry->name;
}

// Namesakes are told apart by the sizes in which they differ: rmsnorm-cols4096.
void AddNamedTasks(const std::vector<TaskLoad>& loads, LoadedCampaign& loaded) {
  std::map<std::string, size_t> namesakes;
  std::map<std::tuple<std::string, std::string, int64_t>, size_t> sharing;
  for (const TaskLoad& load : loads) {
    ++namesakes[WantedStem(load)];
    for (const auto& [dim, size] : load.sizes) ++sharing[{WantedStem(load), dim, size}];
  }
  for (const TaskLoad& load : loads) {
    const std::string wanted = WantedStem(load);
    std::string stem = wanted;
    for (const auto& [dim, size] : load.sizes) {
      if (sharing[{wanted, dim, size}] < namesakes[wanted]) stem += fmt::format("-{}{}", dim, size);
    }
    const std::string old_stem = StemOfLoad(load);
    for (const Task& task : load.tasks) {
      proto::Task& added = loaded.tasks.emplace_back(ToProto(task));
      loaded.settings.add_task_files(front::AsUtf8(WholePathOf(load.file)));
      if (task.name.starts_with(old_stem)) added.set_name(stem + task.name.substr(old_stem.size()));
      if (added.has_run_time()) added.mutable_run_time()->set_family(stem);
    }
  }
}

absl::Status LoadEntries(const std::vector<TaskEntry>& entries, const Invocation& invocation,
                         LoadedCampaign& loaded) {
  LR_ASSIGN_OR_RETURN(DimOverrides given, ReadDimOverrides(invocation.set));
  LR_ASSIGN_OR_RETURN(std::vector<TaskLoad> loads, PlanLoads(entries, given));
  const auto takes_flags = [](const TaskLoad& load) { return TakesTorchFlags(load.file); };
  if (std::none_of(loads.begin(), loads.end(), takes_flags)) WarnOfIdleTorchFlags(invocation.torch);
  LR_RETURN_IF_ERROR(LoadEach(given, invocation.torch, loads));
  const size_t planned = loads.size();
  if (planned == 1) LR_RETURN_IF_ERROR(loads[0].status);
  for (const TaskLoad& load : loads) {
    std::erase_if(given, [&](const auto& dim) { return load.dims.contains(dim.first); });
    if (load.status.ok()) continue;
    proto::SkippedFile& skipped = *loaded.settings.add_skipped();
    skipped.set_file(front::AsUtf8(load.file.string()));
    skipped.set_cause(front::AsUtf8(std::string(load.status.message())));
    Tell("skipped: " + skipped.cause());
  }
  std::erase_if(loads, [](const TaskLoad& load) { return !load.status.ok(); });
  if (loads.empty()) {
    return absl::InvalidArgumentError(fmt::format("none of the {} files gave a task", planned));
  }
  if (!given.empty()) {
    return absl::InvalidArgumentError(
        fmt::format("--set: none of the tasks has a dim '{}'", given.begin()->first));
  }
  AddNamedTasks(loads, loaded);
  return absl::OkStatus();
}

// Operands beside a campaign file join its tasks.
absl::StatusOr<CampaignFile> ReadOperands(const Invocation& invocation) {
  CampaignFile campaign{.flags = invocation.search};
  std::vector<TaskEntry> entries;
  for (const std::string& operand : invocation.task_files) {
    if (IsTorchFile(operand) || RoleOfYaml(operand) != YamlRole::kCampaign) {
      entries.push_back({.pattern = operand});
      continue;
    }
    if (!campaign.tasks.empty()) {
      return absl::InvalidArgumentError(fmt::format("{} is a second campaign; give one", operand));
    }
    LR_ASSIGN_OR_RETURN(campaign, ReadCampaignFile(operand, invocation.search));
    entries.insert(entries.end(), campaign.tasks.begin(), campaign.tasks.end());
  }
  if (entries.empty()) {
    return absl::InvalidArgumentError("give a task file, a PyTorch file, a folder or a campaign");
  }
  campaign.tasks = std::move(entries);
  return campaign;
}

}  // namespace

absl::StatusOr<LoadedCampaign> LoadCampaign(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const CampaignFile campaign, ReadOperands(invocation));
  return LoadCampaign(campaign, invocation);
}

absl::StatusOr<LoadedCampaign> LoadCampaign(const CampaignFile& campaign,
                                            const Invocation& invocation) {
  proto::Settings settings = DefaultSettings();
  settings.MergeFrom(campaign.settings);
  if (!campaign.flags.knowledge) ApplyDefaultKnowledge(settings);
  AllowKeys(settings.llm());
  LoadedCampaign loaded;
  LR_ASSIGN_OR_RETURN(loaded.settings, SettingsForResume(campaign.flags, settings));
  LR_RETURN_IF_ERROR(LoadEntries(campaign.tasks, invocation, loaded));
  return loaded;
}

}  // namespace landrace
