#include "workers/oracle/reference_kernel.h"

#include <fmt/format.h>

#include "task/user_kernels.h"
#include "workers/oracle/reference_advice.h"
#include "workers/sandbox/run_deadline.h"

namespace landrace {

absl::StatusOr<std::unique_ptr<ReferenceKernel>> ReferenceKernel::Create(
    const Task& task, const OwnKernels& shared, const proto::Executable& executable,
    double deadline_seconds) {
  if (executable.plan().launches().empty()) {
    return absl::FailedPreconditionError(fmt::format("the task has no reference kernel for {}",
                                                     TargetLabel(shared.device().info().target())));
  }
  std::unique_ptr<ReferenceKernel> reference(new ReferenceKernel(task, shared, deadline_seconds));
  auto program = LoadedPlan::Load(shared.device(), task, executable.plan(), executable.binary());
  if (!program.ok()) {
    return absl::FailedPreconditionError("the reference kernel cannot run: " +
                                         std::string(program.status().message()));
  }
  reference->program_ = *std::move(program);
  LR_ASSIGN_OR_RETURN(reference->workspace_, Workspace::Allocate(shared.device(), task));
  return reference;
}

absl::Status ReferenceKernel::CopyInputs(const Workspace& from) {
  for (size_t k = 0; k < task_.inputs.size(); ++k) {
    workspace_.set_scalar(k, from.scalar(k));
    if (!task_.inputs[k].value)
      LR_RETURN_IF_ERROR(shared_.device().Copy(workspace_.input(k), from.input(k)));
  }
  return absl::OkStatus();
}

absl::Status ReferenceKernel::RunAltered(const Workspace& from, const std::vector<size_t>& altered,
                                         const Alteration& alteration, const std::string& inputs) {
  LR_RETURN_IF_ERROR(CopyInputs(from));
  for (const size_t k : altered)
    LR_RETURN_IF_ERROR(AlterInput(shared_, task_, k, alteration, workspace_.input(k)));
  return Run(kNanPoison, inputs);
}

absl::Status ReferenceKernel::RunAndInspect(uint8_t poison) {
  LR_ASSIGN_OR_RETURN(const Bindings bindings, workspace_.Prepare(program_->plan(), poison));
  LR_ASSIGN_OR_RETURN(const auto before, checksums_.Of(workspace_.inputs()));
  {
    const RunDeadline deadline(deadline_seconds_);
    absl::Status status = program_->Queue(bindings);
    status.Update(shared_.device().Synchronize());
    LR_RETURN_IF_ERROR(status);
  }
  LR_RETURN_IF_ERROR(workspace_.CheckBands(program_->plan()));
  LR_ASSIGN_OR_RETURN(const auto after, checksums_.Of(workspace_.inputs()));
  for (size_t k = 0; k < after.size(); ++k) {
    if (after[k] == before[k]) continue;
    return absl::FailedPreconditionError(
        fmt::format("it changed the input `{}`, which the task must then list under `updates`",
                    task_.inputs[k].name));
  }
  return absl::OkStatus();
}

absl::Status ReferenceKernel::Run(uint8_t poison, const std::string& inputs) {
  absl::Status status = RunAndInspect(poison);
  if (status.ok()) return status;
  const bool overran = absl::IsDataLoss(status);
  const std::string message = fmt::format("the reference kernel failed on {}: {}{}", inputs,
                                          overran ? "it " : "", std::string(status.message()));
  if (overran || absl::IsAborted(status))
    return absl::AbortedError(message + ReferenceAdvice(task_));
  return absl::FailedPreconditionError(message);
}

}  // namespace landrace
