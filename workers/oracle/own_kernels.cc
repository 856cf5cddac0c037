#include "workers/oracle/own_kernels.h"

#include <fmt/format.h>

#include "task/types.h"
#include "workers/targets/targets.h"

namespace landrace {
namespace {

constexpr std::string_view kDialectText =
#include "workers/oracle/dialect.cl.inc"
    ;
constexpr std::string_view kOwnKernelsText =
#include "workers/oracle/own_kernels.cl.inc"
    ;

}  // namespace

proto::LaunchPlan DialectPlan(const proto::Device& device, const std::string& source,
                              const std::vector<std::string>& kernels) {
  proto::LaunchPlan plan;
  plan.set_target(device.target());
  plan.set_translation_unit(
      fmt::format("#define ON_CPU {:d}\n{}\n{}", device.is_cpu(), kDialectText, source));
  for (const std::string& kernel : kernels) plan.add_launches()->set_kernel(kernel);
  return plan;
}

proto::LaunchPlan OwnKernelsPlan(const proto::Device& device) {
  return DialectPlan(device, std::string(kOwnKernelsText),
                     {"generate", "alter", "find_unwritten", "checksum", "join_partials",
                      "scan_level", "gather_errors", "sweep"});
}

absl::StatusOr<proto::Binary> CompileOwn(const proto::LaunchPlan& plan,
                                         const proto::Device& device) {
  auto binary = Compile(plan, device.compute_capability());
  if (binary.ok()) return binary;
  return absl::InternalError("the evaluator's own kernels do not compile for this device: " +
                             std::string(binary.status().message()));
}

absl::StatusOr<OwnKernels> OwnKernels::Load(Device& device, const proto::Binary& binary) {
  LR_ASSIGN_OR_RETURN(auto module, device.Load(binary));
  return OwnKernels(device, std::move(module));
}

int64_t OwnKernels::threads() const {
  return int64_t{device_->info().sm_count()} * (device_->info().is_cpu() ? 16 : 1024);
}

absl::Status OwnKernels::RunOn(int64_t thread_count, const std::string& kernel,
                               const std::vector<LaunchArgument>& arguments) const {
  proto::Launch launch;
  launch.set_kernel(kernel);
  for (int axis = 0; axis < 3; ++axis) {
    launch.add_grid()->set_size(axis == 0 ? CeilDiv(thread_count, block_size()) : 1);
    launch.add_block(axis == 0 ? static_cast<int>(block_size()) : 1);
  }
  return module_->Launch(launch, arguments);
}

}  // namespace landrace
