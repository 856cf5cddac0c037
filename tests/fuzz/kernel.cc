// The input is a kernel file, with its header and its code. It is CUDA unless it has "__kernel".

#include <random>

#include "task/files/task_file.h"
#include "task/kernels/kernel_file.h"
#include "task/kernels/kernel_params.h"
#include "tests/fake_devices.h"
#include "tests/fuzz/properties.h"

namespace landrace::fuzz {
namespace {

const Task& TaskOfKernels() {
  static const Task task = ParseTask(
                               "dims: {rows: 6, cols: 1000}\ninputs: {x: 'f32[rows, cols]', eps: "
                               "{type: f32, value: 1}}\n"
                               "compute: y = x + eps\noutputs: [y]\n",
                               "t.yaml")
                               .value();
  return task;
}

absl::StatusOr<proto::LaunchPlan> PlanOf(const proto::Kernel& kernel) {
  return ResolveKernel(kernel, TaskOfKernels(),
                       kernel.target() == proto::TARGET_CUDA ? FakeHopper() : FakeDevice());
}

proto::Kernel WithSource(proto::Kernel kernel, const std::string& source) {
  kernel.set_source(source);
  return kernel;
}

std::string LaunchesOf(proto::LaunchPlan plan) {
  plan.clear_translation_unit();
  return plan.DebugString();
}

void CheckSpellings(const proto::Kernel& kernel, const proto::LaunchPlan& plan) {
  RequireReadable(plan.translation_unit());
  const auto windows = PlanOf(WithSource(kernel, AsOnWindows(kernel.source())));
  RequireOk(windows.status(), "a BOM and CRLF are accepted");
  Require(windows->translation_unit() == plan.translation_unit() &&
              LaunchesOf(*windows) == LaunchesOf(plan),
          "a BOM and CRLF change nothing");
  const auto blanks = PlanOf(WithSource(kernel, WithTrailingBlanks(kernel.source())));
  RequireOk(blanks.status(), "trailing blanks are accepted");
  Require(LaunchesOf(*blanks) == LaunchesOf(plan), "trailing blanks change no launch");
}

// A winner's file must launch what was measured. Refusing to write it is safe.
void CheckRewriting(const proto::Kernel& kernel, const proto::LaunchPlan& plan) {
  const absl::StatusOr<std::string> source = SourceWithDefaults(kernel);
  if (!source.ok()) return RequireLine(source.status(), "k", kernel.source());
  proto::Kernel written = WithSource(kernel, *source);
  written.clear_params();
  const auto again = PlanOf(written);
  RequireOk(again.status(), "a file with new defaults is accepted");
  Require(LaunchesOf(*again) == LaunchesOf(plan), "a file with new defaults launches the same",
          *source);
}

void CheckOnePoint(proto::Kernel kernel, const KernelParams& space) {
  std::minstd_rand random(kernel.source().size());
  std::vector<int64_t> values;
  for (const KernelParam& param : space.params) {
    values.push_back(param.values.at(random() % param.values.size()));
    (*kernel.mutable_params())[param.name] = values.back();
  }
  const auto plan = PlanOf(kernel);
  Require(space.allows(values) == plan.ok(), "the tuner allows just the points that resolve",
          plan.status().ToString());
  if (plan.ok()) CheckRewriting(kernel, *plan);
}

}  // namespace

bool CheckKernel(std::string_view bytes) {
  const proto::Device device =
      bytes.find("__kernel") == std::string_view::npos ? FakeHopper() : FakeDevice();
  proto::Kernel kernel;
  kernel.set_target(device.target());
  kernel.set_file_name("k");
  kernel.set_source(std::string(bytes));
  const auto plan = PlanOf(kernel);
  if (plan.ok()) CheckSpellings(kernel, *plan);
  if (!plan.ok()) RequireLine(plan.status(), "k", bytes);
  const absl::StatusOr<KernelParams> space = ReadKernelParams(kernel, TaskOfKernels(), device);
  if (!space.ok()) RequireLine(space.status(), "k", bytes);
  if (space.ok() && !space->params.empty()) CheckOnePoint(kernel, *space);
  return plan.ok();
}

}  // namespace landrace::fuzz
