#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/flag_values.h"
#include "cli/json.h"
#include "cli/signals.h"
#include "cli/words.h"
#include "task/kernel_file.h"
#include "task/task_file.h"
#include "workers/local.h"

namespace landrace {
namespace {

// A mistake in the header is bad input. A launch that the device cannot take is a verdict.
absl::Status RefuseMistakenHeader(const proto::Kernel& kernel, const Task& task) {
  LR_ASSIGN_OR_RETURN(const proto::Device device, FindDevice(kernel.target()));
  const absl::Status status = ResolveKernel(kernel, task, device).status();
  return absl::IsInvalidArgument(status) ? status : absl::OkStatus();
}

std::string CheckText(const Task& task, const proto::Result& result) {
  std::string text = VerdictWord(result.verdict());
  if (result.verdict() == proto::VERDICT_CORRECT) {
    text += fmt::format(": {}\n", TimingText(result.timing()));
    const Descriptors descriptors;
    if (const std::optional<Cell> cell = descriptors.CellOf(result.features())) {
      text += fmt::format("cell: {}\n", CellText(descriptors, *cell));
    }
  } else {
    text += fmt::format(": {}\n", result.reason());
  }
  for (const std::string& note : result.notes()) text += fmt::format("note: {}\n", note);
  const std::string tolerance = ToleranceText(task.tolerance);
  return tolerance.empty() ? text : fmt::format("{}note: {}\n", text, tolerance);
}

}  // namespace

Exit CheckCommand(const Invocation& invocation) {
  const bool json = invocation.report.json;
  ExitOnInterrupt(json ? ErrorJson("interrupted", kExitInterrupted) : "");
  LR_ASSIGN_OR_RETURN(const proto::Target target, ReadTarget(invocation.search.target));
  LR_ASSIGN_OR_RETURN(const uint64_t seed, ReadSeed(invocation.search.seed));
  LR_ASSIGN_OR_RETURN(const DimOverrides overrides, ReadDimOverrides(invocation.set));
  LR_ASSIGN_OR_RETURN(const Task task, LoadTask(invocation.task_file, overrides));
  LR_ASSIGN_OR_RETURN(const proto::Kernel kernel, LoadKernel(invocation.kernel_file));
  if (target != proto::TARGET_UNSPECIFIED && target != kernel.target()) {
    return absl::InvalidArgumentError(fmt::format("{} is a kernel for {}, and --target is {}",
                                                  invocation.kernel_file,
                                                  TargetWord(kernel.target()), TargetWord(target)));
  }
  LR_RETURN_IF_ERROR(RefuseMistakenHeader(kernel, task));
  LR_ASSIGN_OR_RETURN(const proto::Result result, CheckKernel(task, kernel, seed));
  Print(json ? CheckJson(task, result, seed) : Printable(CheckText(task, result)));
  return result.verdict() == proto::VERDICT_CORRECT ? kExitDone : kExitFailed;
}

}  // namespace landrace
