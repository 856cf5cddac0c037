#include "cli/campaigns/origin.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "archive/comparisons.h"
#include "archive/content_hash.h"
#include "archive/store.h"
#include "cli/campaigns/campaign_file.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/settings.h"
#include "cli/shell/words.h"
#include "cli/torch/torch_import.h"
#include "coordinator/heritage.h"
#include "task/files/task_file.h"
#include "task/source_text.h"

namespace landrace {
namespace {

// What a task has in common with itself at other sizes.
std::string OutlineWithoutSizes(const proto::Task& task) {
  std::string outline;
  for (const proto::TaskInput& input : task.inputs()) {
    outline += fmt::format("{}:{} ", input.name(), static_cast<int>(input.type().dtype()));
  }
  for (const proto::TaskOutput& output : task.outputs()) outline += output.name() + " ";
  for (const proto::Node& node : task.graph()) {
    outline += node.map().op() + node.reduce().combiner() + node.scan().combiner();
    if (node.has_contract()) outline += "@";
  }
  for (const proto::KernelFile& reference : task.references()) outline += reference.file().text();
  return outline;
}

double DistanceInSizes(const proto::Task& a, const proto::Task& b) {
  double distance = 0;
  for (int i = 0; i < std::min(a.inputs_size(), b.inputs_size()); ++i) {
    const auto &own = a.inputs(i).type().shape(), &other = b.inputs(i).type().shape();
    for (int axis = 0; axis < std::min(own.size(), other.size()); ++axis) {
      distance += std::abs(std::log1p(own[axis].size()) - std::log1p(other[axis].size()));
    }
  }
  return distance;
}

struct Kinship {
  explicit Kinship(const proto::Task& task)
      : measured(ContentHash(MeasuredPartOf(task))),
        outline(ContentHash(OutlineWithoutSizes(task))) {}

  uint64_t measured, outline;
};

struct Ancestor {
  const TaskState* state;
  Kinship kinship;
};

bool RanOnWanted(const proto::Device& device, const proto::Device& wanted) {
  return (wanted.target() == proto::TARGET_UNSPECIFIED || wanted.target() == device.target()) &&
         absl::AsciiStrToLower(device.name()).find(absl::AsciiStrToLower(wanted.name())) !=
             std::string::npos;
}

// The same task, or else the same computation at the nearest sizes, or else a namesake.
const Ancestor* NearestAncestor(const std::vector<Ancestor>& ancestors, const proto::Task& task,
                                const Kinship& kinship, const proto::Device& wanted) {
  const Ancestor* nearest = nullptr;
  std::tuple<bool, bool, bool, double, bool> best;
  for (const Ancestor& ancestor : ancestors) {
    const proto::Task& old = ancestor.state->definition().task();
    const bool alike = ancestor.kinship.outline == kinship.outline;
    if (!alike && old.name() != task.name()) continue;
    const std::tuple rank(alike, RanOnWanted(ancestor.state->binding().device(), wanted),
                          ancestor.kinship.measured == kinship.measured,
                          -DistanceInSizes(old, task), old.name() == task.name());
    if (nearest != nullptr && rank <= best) continue;
    nearest = &ancestor;
    best = rank;
  }
  return nearest;
}

absl::StatusOr<proto::Heritage> HeritageOf(const Store& store, const TaskState& state,
                                           bool same_task) {
  proto::Heritage heritage;
  *heritage.mutable_device() = state.binding().device();
  heritage.set_anchor_hash(SourceHash(state.binding().anchor()));
  heritage.set_same_task(same_task);
  std::vector<int64_t> ids;
  if (state.Best() != nullptr) ids.push_back(state.Best()->id());
  for (const proto::Elite& elite : state.archive().Elites()) {
    if (ids.empty() || elite.id() != ids[0]) ids.push_back(elite.id());
  }
  for (const int64_t id : ids) {
    const proto::Candidate& candidate = *state.Find(id);
    if (!candidate.has_search()) continue;
    proto::Heritage::Heir& heir = *heritage.add_elites();
    LR_ASSIGN_OR_RETURN(*heir.mutable_proposal(), store.ProposalOf(candidate));
    if (!same_task) continue;
    LR_ASSIGN_OR_RETURN(*heir.mutable_result(), store.ResultAt(candidate.search().event()));
    heir.mutable_result()->set_all_families(candidate.all_families());
  }
  return heritage;
}

// The fewest sizes that make the file give the task's, so that a dim that follows another still
// does.
DimOverrides SizesThatWereSet(const std::string& file, const proto::Task& task) {
  DimOverrides sizes;
  for (const proto::Dim& dim : task.dims()) {
    if (dim.name() != task.run_time().name()) sizes[dim.name()] = dim.extent().size();
  }
  if (const absl::StatusOr<Task> written = LoadTask(file); written.ok()) {
    std::erase_if(sizes, [&](const auto& dim) { return !written->dims.contains(dim.first); });
  }
  for (const auto& [name, size] : DimOverrides(sizes)) {
    sizes.erase(name);
    const absl::StatusOr<Task> without = LoadTask(file, sizes);
    if (!without.ok() || !without->dims.contains(name) || without->dims.at(name) != size) {
      sizes[name] = size;
    }
  }
  return sizes;
}

// A run keeps its tasks at fixed sizes, so their files are read again. A run may be someone else's,
// and so no PyTorch file is run on its word.
absl::StatusOr<LoadedCampaign> CampaignAtOtherSizes(const Store& old,
                                                    const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const DimOverrides given, ReadDimOverrides(invocation.set));
  CampaignFile campaign{.flags = invocation.search};
  std::set<std::pair<std::string, DimOverrides>> listed;
  for (const TaskState& state : old.state().tasks()) {
    const std::string& file = state.definition().origin();
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(file, ignored) || IsTorchFile(file) ||
        RoleOfYaml(file) != YamlRole::kTask) {
      return absl::InvalidArgumentError(fmt::format(
          "--set with --from needs the file of {}; name it too", state.definition().task().name()));
    }
    DimOverrides sizes = SizesThatWereSet(file, state.definition().task());
    std::erase_if(sizes, [&](const auto& dim) { return given.contains(dim.first); });
    if (!listed.emplace(file, sizes).second) continue;
    TaskEntry& entry = campaign.tasks.emplace_back(TaskEntry{.pattern = file});
    for (const auto& [name, size] : sizes) entry.sizes[name] = {size};
  }
  return LoadCampaign(campaign, invocation);
}

absl::StatusOr<LoadedCampaign> CampaignAtOldSizes(const Store& old, const Invocation& invocation) {
  LoadedCampaign campaign;
  LR_ASSIGN_OR_RETURN(campaign.settings, SettingsForRun(invocation.search));
  WarnOfIdleTorchFlags(invocation.torch);
  const size_t copies = std::max(old.state().settings().targets_size(), 1);
  for (size_t index = 0; index < old.state().tasks().size(); index += copies) {
    const proto::TaskAdded& definition = old.state().tasks()[index].definition();
    campaign.tasks.push_back(definition.task());
    campaign.settings.add_task_files(definition.origin());
  }
  return campaign;
}

absl::StatusOr<LoadedCampaign> CampaignOfOldRun(const Store& old, const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(LoadedCampaign campaign, invocation.set.empty()
                                                   ? CampaignAtOldSizes(old, invocation)
                                                   : CampaignAtOtherSizes(old, invocation));
  const proto::Settings& before = old.state().settings();
  if (before.has_slurm()) *campaign.settings.mutable_slurm() = before.slurm();
  if (!invocation.search.target) *campaign.settings.mutable_targets() = before.targets();
  return campaign;
}

// Tasks are numbered as Store::Create adds them.
absl::Status AddHeritage(const Store& old, RunPlan& plan) {
  std::vector<Ancestor> ancestors;
  for (const TaskState& state : old.state().tasks()) {
    if (state.Fittest(1).empty()) continue;
    ancestors.push_back({&state, Kinship(state.definition().task())});
  }
  const proto::Settings& settings = plan.campaign.settings;
  std::vector<proto::Device> targets(settings.targets().begin(), settings.targets().end());
  if (targets.empty()) targets.emplace_back().set_target(settings.target());
  int index = 0;
  for (const proto::Task& task : plan.campaign.tasks) {
    const Kinship kinship(task);
    for (const proto::Device& wanted : targets) {
      const int heir = index++;
      const Ancestor* ancestor = NearestAncestor(ancestors, task, kinship, wanted);
      if (ancestor == nullptr) {
        Tell(fmt::format("warning: {} has no elites for {}", old.folder().string(), task.name()));
        continue;
      }
      LR_ASSIGN_OR_RETURN(
          const proto::Heritage heritage,
          HeritageOf(old, *ancestor->state, ancestor->kinship.measured == kinship.measured));
      proto::JournalEntry& entry = *plan.heritage.emplace_back().mutable_entry();
      entry.set_journal(HeritageJournal(heir));
      entry.set_content(heritage.SerializeAsString());
      if (!task.has_module() || ancestor->kinship.outline != kinship.outline) continue;
      LR_ASSIGN_OR_RETURN(const auto bequest, BequeathedDisagreement(old, *ancestor->state, heir));
      if (bequest) plan.heritage.push_back(*bequest);
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::string MeasuredPartOf(proto::Task task) {
  task.clear_name();
  task.clear_notes();
  task.clear_starts();
  task.clear_module();
  if (task.has_run_time()) {
    task.mutable_run_time()->clear_family();
    for (proto::Task& other : *task.mutable_run_time()->mutable_other_sizes()) other.clear_name();
  }
  return task.SerializeAsString();
}

absl::StatusOr<RunPlan> PlanRunFrom(const std::string& folder, const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(const auto old, Store::OpenToRead(folder));
  RunPlan plan;
  LR_ASSIGN_OR_RETURN(plan.campaign, invocation.task_files.empty()
                                         ? CampaignOfOldRun(*old, invocation)
                                         : LoadCampaign(invocation));
  plan.campaign.settings.set_origin(front::AsUtf8(std::filesystem::absolute(folder)));
  LR_RETURN_IF_ERROR(AddHeritage(*old, plan));
  return plan;
}

}  // namespace landrace
