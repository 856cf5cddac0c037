#include <fmt/format.h>

#include "archive/fitness.h"
#include "archive/profile.h"
#include "cli/commands.h"
#include "cli/flags/flag_values.h"
#include "cli/reports/json.h"
#include "cli/shell/signals.h"
#include "cli/shell/words.h"
#include "cli/venue/header_check.h"
#include "coordinator/baseline.h"
#include "task/files/task_file.h"
#include "task/kernels/kernel_file.h"
#include "task/user_kernels.h"
#include "workers/local.h"

namespace landrace {
namespace {

absl::StatusOr<proto::Kernel> LoadFor(const Task& task, const std::string& file,
                                      proto::Target target, std::string_view why) {
  LR_ASSIGN_OR_RETURN(proto::Kernel kernel, LoadKernel(file));
  LR_RETURN_IF_ERROR(CheckKernelTarget(kernel, target, why));
  if (const absl::Status status = CheckReferenceFor(task, kernel.target()); !status.ok()) {
    return absl::InvalidArgumentError(fmt::format("{}: {}", file, std::string(status.message())));
  }
  LR_RETURN_IF_ERROR(RefuseMistakenHeader(kernel, task));
  return kernel;
}

// What a verdict of `correct` and a speed-up leave open.
absl::Status AddDoubts(const Task& task, const CheckOptions& options, bool against,
                       CheckedKernel& checked) {
  proto::Result& result = checked.result;
  if (result.verdict() != proto::VERDICT_CORRECT) return absl::OkStatus();
  if (checked.device.is_cpu() && result.features().shared_bytes() > 0) {
    result.add_notes("a CPU device runs work-items in order, so a missing barrier can go unseen");
  }
  if (!against || !options.baseline) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const CheckedKernel other,
                      CheckKernel(task, *options.baseline,
                                  {.seed = options.seed, .sanitizer = false, .ceilings = false}));
  if (other.result.verdict() != proto::VERDICT_CORRECT) {
    result.add_notes(RejectedBaselineText(other.result));
  }
  return absl::OkStatus();
}

std::string CorrectText(const proto::Result& result, const std::string& baseline) {
  std::string text = TimingText(result.timing()) + "\n";
  if (!baseline.empty()) {
    text += fmt::format("speed-up: {}\n",
                        SpeedupText(MeasurementOf(result), result.comparison().faster(), baseline));
  }
  const Descriptors descriptors;
  if (const std::optional<Cell> cell = descriptors.CellOf(result.features())) {
    text += fmt::format("cell: {}\n", CellText(descriptors, *cell));
  }
  const proto::Profile& profile = result.profile();
  text += fmt::format("rates: {}\nresources: {}\nbound by {}\n", RatesText(profile),
                      ResourcesText(result.features(), profile), BottleneckText(profile));
  if (profile.has_counters())
    text += fmt::format("counters: {}\n", CountersText(profile.counters()));
  if (!result.sanitizer().empty()) text += fmt::format("sanitizer: {}\n", result.sanitizer());
  return text;
}

std::string CheckText(const Task& task, const proto::Result& result, const std::string& baseline) {
  const bool correct = result.verdict() == proto::VERDICT_CORRECT;
  std::string text = fmt::format("{}: {}", VerdictWord(result.verdict()),
                                 correct ? CorrectText(result, baseline) : result.reason() + "\n");
  for (const std::string& note : NotesOf(result)) text += fmt::format("note: {}\n", note);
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
  LR_ASSIGN_OR_RETURN(const proto::Kernel kernel,
                      LoadFor(task, invocation.kernel_file, target, "--target is"));
  CheckOptions options{
      .seed = seed,
      .baseline = ReferenceFor(task, kernel.target()),
      .sanitizer = invocation.search.sanitizer.value_or(true),
      .counters = invocation.search.counters.value_or(kernel.target() == proto::TARGET_CUDA)};
  if (invocation.against) {
    LR_ASSIGN_OR_RETURN(options.baseline,
                        LoadFor(task, *invocation.against, kernel.target(), "the other is for"));
  }
  const std::string baseline =
      options.baseline
          ? BaselineName(invocation.against ? "kernel" : "reference", *options.baseline)
          : "";
  LR_ASSIGN_OR_RETURN(CheckedKernel checked, CheckKernel(task, kernel, options));
  LR_RETURN_IF_ERROR(AddDoubts(task, options, invocation.against.has_value(), checked));
  proto::Result& result = checked.result;
  Profiler(task, checked.device).Complete(result);
  Print(json ? CheckJson(task, result, baseline, seed)
             : Printable(CheckText(task, result, baseline)));
  return result.verdict() == proto::VERDICT_CORRECT ? kExitDone : kExitFailed;
}

}  // namespace landrace
