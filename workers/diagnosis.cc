#include <fmt/format.h>

#include "task/files/task_file.h"
#include "workers/local.h"
#include "workers/sandbox/host_paths.h"
#include "workers/station.h"

namespace landrace {
namespace {

constexpr const char* kToolTrialTask = R"(
name: doctor
inputs: {x: "f32[256]"}
compute: y = x * 2
outputs: [y]
)";

constexpr const char* kToolTrialKernel = R"(/* landrace
launch:
  - {kernel: twice, grid: [1], block: [256], args: [x, y]}
*/
extern "C" __global__ void twice(const float* x, float* y) {
  __shared__ float mirrored[256];
  mirrored[255 - threadIdx.x] = x[255 - threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = mirrored[threadIdx.x] * 2;
})";

// What compute-sanitizer and ncu make of a small kernel.
absl::StatusOr<std::pair<std::string, std::string>> TryCudaTools() {
  LR_ASSIGN_OR_RETURN(const auto station, Station::Open(proto::TARGET_CUDA, {}, nullptr));
  Workload workload;
  LR_ASSIGN_OR_RETURN(workload.task, ParseTask(kToolTrialTask, "doctor.yaml"));
  proto::Kernel kernel;
  kernel.set_target(proto::TARGET_CUDA);
  kernel.set_source(kToolTrialKernel);
  LR_ASSIGN_OR_RETURN(const Compiled compiled, station->Compile(workload.task, kernel, nullptr));
  proto::Request request;
  request.set_purpose(proto::PURPOSE_CONFIRM);
  LR_ASSIGN_OR_RETURN(const auto confirmed, station->Evaluate(workload, compiled, request));
  if (confirmed.verdict() != proto::VERDICT_CORRECT) return absl::InternalError(confirmed.reason());
  request.set_purpose(proto::PURPOSE_PROFILE);
  LR_ASSIGN_OR_RETURN(const auto profiled, station->Evaluate(workload, compiled, request));
  const bool sanitized = confirmed.sanitizer().starts_with("passed") &&
                         confirmed.sanitizer().find("no verdict") == std::string::npos;
  return std::pair(sanitized ? "works" : confirmed.sanitizer(),
                   profiled.notes().empty() ? "works" : profiled.notes(0));
}

void AddToolFacts(TargetReport& report) {
  const auto sanitizer = FindCudaTool("compute-sanitizer");
  const auto profiler = FindCudaTool("ncu");
  std::pair<std::string, std::string> states = {"not tried", "not tried"};
  if (report.device.ok() && (sanitizer || profiler)) {
    const auto tried = TryCudaTools();
    const std::string failure = "a small kernel failed: " + std::string(tried.status().message());
    states = tried.value_or(std::pair(failure, failure));
  }
  const auto describe = [](const auto& tool, const std::string& state) {
    return tool ? fmt::format("{} ({})", state, tool->string()) : "not installed";
  };
  report.facts.emplace_back("compute-sanitizer", describe(sanitizer, states.first));
  report.facts.emplace_back("ncu", describe(profiler, states.second));
}

TargetReport DiagnoseTarget(proto::Target target) {
  RunnerProcess process;
  const absl::StatusOr<proto::TargetFacts> found = ProbeTarget(process, target, nullptr);
  if (!found.ok()) return {.target = target, .device = found.status()};
  TargetReport report{.target = target, .device = found->device()};
  if (!found->has_device()) report.device = absl::NotFoundError(found->problem());
  for (const auto& fact : found->facts()) report.facts.emplace_back(fact.name(), fact.value());
  report.facts.emplace_back("sandbox", GuardsText(process.guards()));
  if (const std::string warning = SandboxWarning(process.guards()); !warning.empty()) {
    report.facts.emplace_back("warning", warning);
  }
  return report;
}

}  // namespace

std::vector<TargetReport> DiagnoseTargets() {
  TargetReport cuda = DiagnoseTarget(proto::TARGET_CUDA);
  AddToolFacts(cuda);
  return {cuda, DiagnoseTarget(proto::TARGET_OPENCL)};
}

}  // namespace landrace
