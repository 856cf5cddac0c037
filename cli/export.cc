#include <fmt/format.h>

#include "archive/files.h"
#include "archive/store.h"
#include "cli/declarations.h"
#include "cli/json.h"
#include "cli/summary.h"
#include "cli/words.h"
#include "exporters/cuda.h"
#include "task/kernel_file.h"

namespace landrace {
namespace {

absl::Status CheckExportFlags(const Invocation& invocation) {
  if (invocation.format.value_or("cuda") != "cuda") {
    return absl::InvalidArgumentError(fmt::format(
        "the format '{}' is not available in this version, which has: cuda", *invocation.format));
  }
  if (invocation.out == "" || (invocation.report.json && !invocation.out)) {
    return absl::InvalidArgumentError("give --out with the file to write");
  }
  return absl::OkStatus();
}

// By its folder, which is unique, or else by its name.
absl::StatusOr<const TaskState*> ChooseTask(const RunState& state, const Flag& wanted) {
  std::vector<std::string> folders;
  std::vector<const TaskState*> matches;
  for (const TaskState& task : state.tasks()) {
    if (wanted == task.definition().folder()) return &task;
    if (!wanted || wanted == task.definition().task().name()) matches.push_back(&task);
    folders.push_back(task.definition().folder());
  }
  if (matches.size() == 1) return matches[0];
  return absl::InvalidArgumentError(
      fmt::format("give --task with one of this run's tasks: {}", fmt::join(folders, ", ")));
}

absl::StatusOr<std::string> CudaSource(const TaskState& state, const Task& task,
                                       const BestKernel& best) {
  const proto::Device& device = state.binding().device();
  LR_ASSIGN_OR_RETURN(const auto plan, ResolveKernel(best.proposal.kernel(), task, device));
  std::string remark = fmt::format("Measured on {}: {}, {}.", device.name(),
                                   TimeText(best.measurement.timing().ms()),
                                   SpeedupText(best, state.binding().baseline()));
  const std::string tolerance = ToleranceText(task.tolerance);
  if (!tolerance.empty()) remark += fmt::format(" Note that {}.", tolerance);
  return ExportCuda(task, plan, device, remark);
}

}  // namespace

Exit ExportCommand(const Invocation& invocation) {
  LR_RETURN_IF_ERROR(CheckExportFlags(invocation));
  LR_ASSIGN_OR_RETURN(const auto store, Store::OpenToRead(invocation.folder));
  LR_ASSIGN_OR_RETURN(const TaskState* state, ChooseTask(store->state(), invocation.task));
  if (state->binding().device().target() == proto::TARGET_OPENCL) {
    return absl::InvalidArgumentError(
        fmt::format("this run searched on OpenCL, so it has no CUDA kernel to export; its kernel "
                    "is {}. Run again with --target cuda",
                    store->BestFile(*state).string()));
  }
  LR_ASSIGN_OR_RETURN(const TaskSummary summary, Summarize(*store, *state));
  if (!summary.best) return absl::FailedPreconditionError("the task has no correct kernel yet");
  if (!state->finished()) Tell("the search is not finished: this is its best kernel so far");
  LR_ASSIGN_OR_RETURN(const std::string source, CudaSource(*state, summary.task, *summary.best));
  if (!invocation.out) {
    Print(source);
    return kExitDone;
  }
  std::filesystem::path file = *invocation.out;
  std::error_code ignored;
  if (!file.has_filename() || std::filesystem::is_directory(file, ignored)) {
    file /= SafeFolderName(state->definition().folder()) + ".cu";
  }
  LR_RETURN_IF_ERROR(WriteAtomically(file, source));
  Print(invocation.report.json ? ExportJson(summary.task, *summary.best, file)
                               : Printable(file.string()) + "\n");
  return kExitDone;
}

void DeclareExportCommand(Grammar program, Invocation& in) {
  Grammar exporter =
      AddCommand(program, in, "export", ExportCommand, "Write a run's best kernel with a launcher",
                 "runs/rmsnorm --format cuda --out rmsnorm.cu");
  exporter.Operand("DIR", in.folder, "The run's folder");
  exporter.Value("--format", "cuda", in.format, "One source file that nvcc compiles");
  exporter.Value("--out", "PATH", in.out, "The file to write (standard output)");
  exporter.Value("--task", "NAME", in.task, "Which task, in a run of several");
}

}  // namespace landrace
