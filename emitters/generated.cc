#include "emitters/generated.h"

#include <fmt/format.h>

#include <utility>

#include "task/device_fit.h"
#include "task/kernels/kernel_file.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

// A worker would find out only after the oracle's first runs, which for such a task take minutes.
absl::Status CheckPlainProgramFits(const proto::Kernel& plain, const Task& task,
                                   const proto::Device& device) {
  int64_t all_results = 0;
  for (const Node& node : task.graph) {
    if (node.as<View>() == nullptr) all_results += node.type.bytes();
  }
  if (all_results <= device.max_allocation_bytes()) return absl::OkStatus();  // Saves the reading.
  const absl::StatusOr<proto::LaunchPlan> plan = ResolveKernel(plain, task, device);
  if (!plan.ok()) return CheckIntermediatesFit(task, device);
  int64_t bytes = 0;
  for (const proto::Scratch& scratch : plan->scratch()) bytes += FromProto(scratch.type()).bytes();
  if (device.memory_bytes() == 0 || bytes <= device.memory_bytes()) return absl::OkStatus();
  return absl::FailedPreconditionError(fmt::format(
      "the task does not fit the device: its baseline, the plain program, needs {} for its "
      "intermediates, and {} has {}; lower the sizes, or give a kernel under 'start' as the "
      "baseline",
      FormatBytes(bytes), device.name(), FormatBytes(device.memory_bytes())));
}

}  // namespace

proto::Proposal ProposalFrom(Generated generated, proto::Target target) {
  proto::Proposal proposal;
  proposal.mutable_kernel()->set_target(target);
  proposal.mutable_kernel()->set_source(std::move(generated.source));
  proposal.mutable_kernel()->set_approximate(generated.approximate);
  proposal.mutable_genome()->insert(generated.genome.begin(), generated.genome.end());
  proposal.set_schedule(generated.summary);
  return proposal;
}

std::optional<proto::Proposal> ProposalIfNew(absl::StatusOr<Generated> generated,
                                             const TaskState& state) {
  if (!generated.ok()) return std::nullopt;
  proto::Proposal proposal = ProposalFrom(*std::move(generated), state.binding().device().target());
  if (state.HasProposed(proposal.kernel())) return std::nullopt;
  return proposal;
}

absl::StatusOr<proto::Proposal> ProposePlainProgram(const Task& task, const proto::Device& device) {
  absl::StatusOr<Generated> plain = Generate(task, device, PlainGenome(task, device));
  if (!plain.ok()) {
    LR_RETURN_IF_ERROR(CheckIntermediatesFit(task, device));  // The clearer cause, if it is one.
    return plain.status();
  }
  proto::Proposal proposal = ProposalFrom(*std::move(plain), device.target());
  LR_RETURN_IF_ERROR(CheckPlainProgramFits(proposal.kernel(), task, device));
  proposal.set_id(kAnchorId);
  proposal.set_emitter(kScheduleEmitter);
  proposal.set_arm("plain");
  proposal.set_opening(true);
  return proposal;
}

}  // namespace landrace
