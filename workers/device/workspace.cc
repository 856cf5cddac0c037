#include "workers/device/workspace.h"

#include <fmt/format.h>

#include "task/device_fit.h"
#include "task/task_proto.h"

namespace landrace {

int64_t Workspace::BytesFor(const Task& task) {
  int64_t bytes = 0;
  for (const TaskInput& input : task.inputs) bytes += input.type.bytes();
  for (const TaskOutput& output : task.outputs) bytes += output.type.bytes();
  return bytes;
}

absl::StatusOr<Workspace> Workspace::Allocate(Device& device, const Task& task) {
  Workspace workspace(device, task);
  for (const TaskInput& input : task.inputs) {
    workspace.scalars_.push_back(input.value.value_or(Scalar()));
    workspace.inputs_.emplace_back();
    if (input.value) continue;
    LR_ASSIGN_OR_RETURN(workspace.inputs_.back(),
                        GuardedBuffer::Allocate(device, input.type.bytes(), kNanPoison));
  }
  for (const TaskOutput& output : task.outputs) {
    const uint8_t band = GuardedBuffer::BandFor(workspace.outputs_.size());
    LR_ASSIGN_OR_RETURN(auto buffer, GuardedBuffer::Allocate(device, output.type.bytes(), band));
    workspace.outputs_.push_back(std::move(buffer));
  }
  return workspace;
}

std::vector<Span> Workspace::inputs() const {
  std::vector<Span> spans;
  for (const auto& buffer : inputs_) spans.push_back(buffer ? buffer->span() : Span());
  return spans;
}

std::vector<Span> Workspace::outputs() const {
  std::vector<Span> spans;
  for (const GuardedBuffer& buffer : outputs_) spans.push_back(buffer.span());
  return spans;
}

absl::Status Workspace::ReleaseScratch() {
  LR_RETURN_IF_ERROR(device_->Synchronize());
  scratch_.clear();
  return absl::OkStatus();
}

absl::Status Workspace::FitScratch(const proto::LaunchPlan& plan) {
  scratch_.resize(std::max<size_t>(scratch_.size(), plan.scratch_size()));
  for (int k = 0; k < plan.scratch_size(); ++k) {
    const int64_t bytes = FromProto(plan.scratch(k).type()).bytes();
    std::optional<GuardedBuffer>& slot = scratch_[k];
    if (!slot || slot->capacity() < bytes) {
      LR_RETURN_IF_ERROR(device_->Synchronize());
      slot.reset();
      const uint8_t band = GuardedBuffer::BandFor(outputs_.size() + k);
      LR_ASSIGN_OR_RETURN(slot, GuardedBuffer::Allocate(*device_, bytes, band));
    }
    LR_RETURN_IF_ERROR(slot->Resize(bytes));
  }
  return absl::OkStatus();
}

absl::StatusOr<Bindings> Workspace::Prepare(const proto::LaunchPlan& plan, uint8_t poison) {
  absl::Status fitted = FitScratch(plan);
  if (absl::IsResourceExhausted(fitted)) {
    LR_RETURN_IF_ERROR(ReleaseScratch());
    fitted = FitScratch(plan);
  }
  if (absl::IsResourceExhausted(fitted)) {
    LR_RETURN_IF_ERROR(ReleaseScratch());
    int64_t bytes = 0;
    for (const proto::Scratch& scratch : plan.scratch()) bytes += FromProto(scratch.type()).bytes();
    return absl::ResourceExhaustedError(fmt::format(
        "its scratch of {} does not fit: {}", FormatBytes(bytes), std::string(fitted.message())));
  }
  LR_RETURN_IF_ERROR(fitted);

  poison_ = poison;
  Bindings bindings;
  for (size_t k = 0; k < inputs_.size(); ++k) {
    const TaskInput& declared = task_->inputs[k];
    bindings[declared.name] =
        inputs_[k] ? LaunchArgument(input(k)) : ScalarBytes(declared.type.dtype, scalars_[k]);
  }
  for (size_t k = 0; k < outputs_.size(); ++k) {
    const TaskOutput& declared = task_->outputs[k];
    LR_RETURN_IF_ERROR(declared.updates ? device_->Copy(output(k), input(*declared.updates))
                                        : device_->Fill(output(k), poison));
    bindings[declared.name] = output(k);
  }
  for (int k = 0; k < plan.scratch_size(); ++k) {
    LR_RETURN_IF_ERROR(device_->Fill(scratch_[k]->span(), poison));
    bindings[plan.scratch(k).name()] = scratch_[k]->span();
  }
  return bindings;
}

absl::Status Workspace::CheckBands(const proto::LaunchPlan& plan) const {
  for (size_t k = 0; k < outputs_.size(); ++k) {
    LR_RETURN_IF_ERROR(outputs_[k].CheckBands(task_->outputs[k].name));
  }
  for (int k = 0; k < plan.scratch_size(); ++k) {
    LR_RETURN_IF_ERROR(scratch_[k]->CheckBands(plan.scratch(k).name()));
  }
  for (size_t k = 0; k < inputs_.size(); ++k) {
    if (inputs_[k]) LR_RETURN_IF_ERROR(inputs_[k]->CheckBands(task_->inputs[k].name));
  }
  return absl::OkStatus();
}

}  // namespace landrace
