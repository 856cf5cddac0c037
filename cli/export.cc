#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "archive/files.h"
#include "archive/store.h"
#include "cli/access/remote.h"
#include "cli/commands.h"
#include "cli/flags/shared_flags.h"
#include "cli/reports/json.h"
#include "cli/reports/summary.h"
#include "cli/shell/overwriting.h"
#include "cli/shell/words.h"
#include "exporters/cuda.h"
#include "exporters/torch.h"
#include "task/kernels/kernel_file.h"

namespace landrace {
namespace {

// The tasks that go into one file.
using ExportGroup = std::vector<const TaskState*>;

absl::Status CheckExportFlags(const Invocation& invocation) {
  const std::string format = invocation.format.value_or("cuda");
  if (format != "cuda" && format != "torch") {
    return absl::InvalidArgumentError(fmt::format(
        "the format '{}' is not available in this version, which has: cuda, torch", format));
  }
  if (invocation.out == "" || (invocation.report.json && !invocation.out)) {
    return absl::InvalidArgumentError("give --out with the file to write");
  }
  return absl::OkStatus();
}

// Its dims but for the run-time one, and the names and types that a caller passes.
std::pair<std::string, std::string> DimsAndInterface(const proto::Task& task) {
  std::string dims;
  std::string names = task.run_time().name();
  for (const proto::Dim& dim : task.dims()) {
    if (dim.name() != task.run_time().name()) dims += dim.SerializeAsString();
  }
  for (const proto::TaskInput& input : task.inputs()) names += " " + input.name();
  for (const proto::TaskOutput& output : task.outputs()) names += " " + output.name();
  return {dims, names};
}

// A launcher serves the sizes of one run-time dim. A Python file serves all that one file gave.
bool GoTogether(const TaskState& first, const TaskState& second, bool torch) {
  const proto::Task& a = first.definition().task();
  const proto::Task& b = second.definition().task();
  const std::string& origin = first.definition().origin();
  if (origin != second.definition().origin() || a.has_module() != b.has_module()) return false;
  if (!torch && first.binding().device().name() != second.binding().device().name()) return false;
  const bool family = a.has_run_time() && a.run_time().family() == b.run_time().family() &&
                      DimsAndInterface(a) == DimsAndInterface(b);
  return family || (torch && !origin.empty());
}

std::vector<ExportGroup> ExportGroups(const RunState& state, bool torch) {
  std::vector<ExportGroup> groups;
  for (const TaskState& task : state.tasks()) {
    const auto home = std::find_if(groups.begin(), groups.end(), [&](const ExportGroup& group) {
      return GoTogether(*group[0], task, torch);
    });
    (home == groups.end() ? groups.emplace_back() : *home).push_back(&task);
  }
  return groups;
}

// By a task's folder, which is unique, or else by a name.
absl::StatusOr<std::vector<ExportGroup>> ChooseGroups(const std::vector<ExportGroup>& groups,
                                                      const Flag& wanted, bool several) {
  std::vector<std::string> folders;
  std::vector<ExportGroup> matches;
  for (const ExportGroup& group : groups) {
    bool named = !wanted;
    for (const TaskState* state : group) {
      const proto::Task& task = state->definition().task();
      if (wanted == state->definition().folder()) return std::vector<ExportGroup>{group};
      named |= wanted == task.name() || (task.has_run_time() && wanted == task.run_time().family());
      named |= wanted && group.size() > 1 && task.name().starts_with(*wanted + "-");
      folders.push_back(state->definition().folder());
    }
    if (named) matches.push_back(group);
  }
  if (matches.size() == 1 || (several && !matches.empty())) return matches;
  return absl::InvalidArgumentError(
      fmt::format("give --task with one of this run's tasks: {}; or --out with a folder, for all",
                  fmt::join(folders, ", ")));
}

// Empty if the last comparison gave a verdict, or there is no module to compare with.
std::string UncomparedText(const TaskSummary& summary) {
  const bool agrees = summary.peers && summary.peers->verdict() == proto::VERDICT_CORRECT;
  if (!summary.task.module || agrees || !summary.disagreement.empty()) return "";
  return fmt::format("the run did not compare {} with its PyTorch module", summary.task.name);
}

std::string ExportRemark(const TaskState& state, const TaskSummary& summary, bool named) {
  const Speedup& speedup = summary.best->speedup;
  std::string remark =
      fmt::format("{}easured on {}: {}, {}.", named ? summary.task.name + ", m" : "M",
                  state.binding().device().name(), TimeText(speedup.measurement.timing().ms()),
                  SpeedupText(speedup));
  const std::string tolerance = ToleranceText(summary.task.tolerance);
  if (!tolerance.empty()) remark += fmt::format(" Note that {}.", tolerance);
  const std::string uncompared = UncomparedText(summary);
  if (!uncompared.empty()) remark += fmt::format("\nNote that {}.", uncompared);
  if (!summary.disagreement.empty()) remark += fmt::format("\nWARNING: {}", summary.disagreement);
  return remark;
}

absl::Status CheckExportable(const TaskState& state, const TaskSummary& summary,
                             const Invocation& invocation) {
  if (invocation.format != "torch" && state.binding().device().target() == proto::TARGET_OPENCL) {
    const bool on_file = summary.best && summary.best->file;
    return absl::InvalidArgumentError(
        fmt::format("this run searched on OpenCL, so it has no CUDA kernel to export{}. Run again "
                    "with --target cuda, or export with --format torch",
                    on_file ? "; its kernel is " + summary.best->file->string() : ""));
  }
  if (summary.disagreement.empty() || invocation.force) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format("{}: {}. --force exports it all the same",
                                                   summary.task.name, summary.disagreement));
}

absl::StatusOr<std::string> GroupSource(const Store& store, const ExportGroup& group,
                                        const Invocation& invocation, ExportedFile& exported) {
  std::vector<ExportedTask> winners;
  for (const TaskState* state : group) {
    LR_ASSIGN_OR_RETURN(const TaskSummary summary, Summarize(store, *state));
    LR_RETURN_IF_ERROR(CheckExportable(*state, summary, invocation));
    if (!summary.best) {
      if (group.size() > 1) Tell(summary.task.name + " has no correct kernel, and is left out");
      continue;
    }
    if (!state->finished()) Tell("the search is not finished: this is its best kernel so far");
    if (const std::string text = UncomparedText(summary); !text.empty()) {
      Tell(text + "; `landrace show` says why");
    }
    const proto::Device& device = state->binding().device();
    LR_ASSIGN_OR_RETURN(const auto plan,
                        ResolveKernel(summary.best->proposal.kernel(), summary.task, device));
    winners.push_back(
        {summary.task, plan, device, ExportRemark(*state, summary, group.size() > 1)});
    exported.kernels.emplace_back(summary.task.name, summary.best->candidate->id());
  }
  if (winners.empty()) return absl::FailedPreconditionError("the task has no correct kernel yet");
  exported.task = SharedName(winners);
  return invocation.format == "torch" ? ExportTorch(winners) : ExportCuda(winners);
}

// A Python file gets a name that can be imported, and that the original does not have.
std::string DefaultFileName(const ExportGroup& group, const std::string& name, bool torch,
                            const std::vector<ExportedFile>& earlier) {
  std::string stem = SafeFolderName(group.size() > 1 ? name : group[0]->definition().folder());
  if (torch) stem = ExportedName(stem) + "_kernels";
  const auto is_taken = [&](const ExportedFile& other) { return other.file.stem() == stem; };
  while (std::any_of(earlier.begin(), earlier.end(), is_taken)) stem += '_';
  return stem + (torch ? ".py" : ".cu");
}

bool NamesFolder(const Flag& out) {
  std::error_code ignored;
  return out && (!std::filesystem::path(*out).has_filename() ||
                 std::filesystem::is_directory(*out, ignored));
}

// Among several files, one that fails does not stop the rest.
Exit WriteGroups(const Store& store, const std::vector<ExportGroup>& groups,
                 const Invocation& invocation) {
  std::vector<ExportedFile> written;
  std::string listing;
  for (const ExportGroup& group : groups) {
    ExportedFile exported{.file = *invocation.out};
    const absl::StatusOr<std::string> source = GroupSource(store, group, invocation, exported);
    if (source.ok() && NamesFolder(invocation.out))
      exported.file /= DefaultFileName(group, exported.task, invocation.format == "torch", written);
    absl::Status status =
        source.ok() ? CheckPlaceForExport(exported.file, store.state()) : source.status();
    if (!status.ok()) {
      const bool last_chance = written.empty() && &group == &groups.back();
      if (last_chance) return status;
      Tell(fmt::format("{}: {}", group[0]->definition().folder(), std::string(status.message())));
      continue;
    }
    LR_RETURN_IF_ERROR(WriteAtomically(exported.file, *source));
    listing += Printable(exported.file.string()) + "\n";
    written.push_back(std::move(exported));
  }
  Print(invocation.report.json ? ExportJson(invocation.format.value_or("cuda"), written) : listing);
  return written.size() == groups.size() ? kExitDone : kExitFailed;
}

}  // namespace

Exit ExportCommand(const Invocation& invocation) {
  LR_RETURN_IF_ERROR(CheckExportFlags(invocation));
  LR_ASSIGN_OR_RETURN(const ReadableRun run, OpenRunToRead(invocation));
  const Store* store = run.store.get();
  LR_ASSIGN_OR_RETURN(const std::vector<ExportGroup> groups,
                      ChooseGroups(ExportGroups(store->state(), invocation.format == "torch"),
                                   invocation.task, NamesFolder(invocation.out)));
  if (invocation.out) return WriteGroups(*store, groups, invocation);
  ExportedFile unused;
  LR_ASSIGN_OR_RETURN(const std::string source, GroupSource(*store, groups[0], invocation, unused));
  Print(source);
  return kExitDone;
}

void DeclareExportCommand(Grammar program, Invocation& in) {
  Grammar exporter =
      AddCommand(program, in, "export", ExportCommand, "Write a run's best kernel with a launcher",
                 "runs/rmsnorm --format cuda --out rmsnorm.cu");
  exporter.Operand("DIR", in.folder, "The run's folder, or with --connect a campaign",
                   Grammar::Need::kOptional);
  AddConnectFlags(exporter, in);
  exporter.Value("--format", "cuda|torch", in.format,
                 "A source file for nvcc, or a Python file for PyTorch");
  exporter.Value("--out", "PATH", in.out, "The file to write (standard output), or a folder");
  exporter.Value("--task", "NAME", in.task, "Which task, in a run of several");
  exporter.Toggle("--force", in.force, "Even if PyTorch disagrees with the kernel");
}

}  // namespace landrace
