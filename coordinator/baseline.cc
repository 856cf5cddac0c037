#include "coordinator/baseline.h"

#include <fmt/format.h>

#include <filesystem>

#include "emitters/generated.h"
#include "task/device_fit.h"
#include "task/user_kernels.h"

namespace landrace {
namespace {

GivenKernel UsersKernel(const proto::Kernel& kernel, const std::string& emitter,
                        const std::string& role) {
  GivenKernel given{.name = BaselineName(role, kernel)};
  *given.proposal.mutable_kernel() = kernel;
  given.proposal.set_emitter(emitter);
  given.proposal.set_arm("given");
  given.proposal.set_opening(true);
  given.proposal.set_schedule(fmt::format("the {}, as it was given", given.name));
  return given;
}

}  // namespace

std::string BaselineName(const std::string& role, const proto::Kernel& kernel) {
  return fmt::format("{} {}", role, std::filesystem::path(kernel.file_name()).filename().string());
}

absl::StatusOr<std::vector<GivenKernel>> GivenKernels(const Task& task, const proto::Device& device,
                                                      const proto::Settings& settings) {
  LR_RETURN_IF_ERROR(CheckFitsDevice(task, device));
  std::vector<GivenKernel> given;
  for (const proto::Kernel& kernel : StartsFor(task, device.target())) {
    given.push_back(UsersKernel(kernel, "start", "start kernel"));
  }
  if (task.has_graph()) {
    const absl::StatusOr<proto::Proposal> plain = ProposePlainProgram(task, device);
    if (plain.ok()) given.push_back({*plain, kPlainProgramName});
    if (!given.empty()) return given;
    return absl::FailedPreconditionError(fmt::format("the generator cannot write it for {}: {}",
                                                     device.name(),
                                                     std::string(plain.status().message())));
  }
  if (const absl::Status status = CheckReferenceFor(task, device.target()); !status.ok()) {
    return absl::FailedPreconditionError(
        fmt::format("{}; add one, or give another --target", std::string(status.message())));
  }
  given.insert(settings.one_kernel() ? given.end() : given.begin(),
               UsersKernel(*ReferenceFor(task, device.target()), "reference", "reference"));
  return given;
}

bool Competes(const GivenKernel& given, const proto::Binding& binding,
              const proto::Settings& settings) {
  if (given.proposal.emitter() == "start") return true;
  return !settings.one_kernel() && given.name == binding.baseline();
}

}  // namespace landrace
