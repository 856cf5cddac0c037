#include "workers/tools/single_run.h"

#include "task/task_proto.h"
#include "workers/device/guarded_buffer.h"
#include "workers/device/loaded_plan.h"
#include "workers/oracle/inputs.h"

namespace landrace {

absl::Status RunPlanOnce(const OwnKernels& kernels, const proto::SingleRun& run) {
  Device& device = kernels.device();
  const proto::LaunchPlan& plan = run.executable().plan();
  LR_ASSIGN_OR_RETURN(const Task task, FromProto(run.load().task()));
  std::vector<std::unique_ptr<Buffer>> buffers;
  Bindings bindings;
  const auto allocate = [&](const std::string& name, int64_t bytes) -> absl::StatusOr<Span> {
    LR_ASSIGN_OR_RETURN(buffers.emplace_back(), device.Allocate(std::max<int64_t>(bytes, 1)));
    const Span span{buffers.back().get(), 0, bytes};
    bindings[name] = span;
    return span;
  };
  const auto poisoned = [&](const std::string& name, int64_t bytes) -> absl::Status {
    LR_ASSIGN_OR_RETURN(const Span span, allocate(name, bytes));
    return device.Fill(span, kNanPoison);
  };

  const InputSet set{.family = FamiliesFor(task)[0], .seed = run.load().seed()};
  std::vector<Span> inputs(task.inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k) {
    const TaskInput& input = task.inputs[k];
    if (input.value) {
      bindings[input.name] = ScalarBytes(input.type.dtype, ScalarInput(task, k, set));
    } else {
      LR_ASSIGN_OR_RETURN(inputs[k], allocate(input.name, input.type.bytes()));
    }
  }
  LR_RETURN_IF_ERROR(FillInputs(kernels, task, set, inputs));
  for (const TaskOutput& output : task.outputs) {
    if (!output.updates) LR_RETURN_IF_ERROR(poisoned(output.name, output.type.bytes()));
  }
  for (const proto::Scratch& scratch : plan.scratch()) {
    LR_RETURN_IF_ERROR(poisoned(scratch.name(), FromProto(scratch.type()).bytes()));
  }
  LR_ASSIGN_OR_RETURN(const auto program,
                      LoadedPlan::Load(device, task, plan, run.executable().binary()));
  LR_RETURN_IF_ERROR(program->Queue(bindings));
  return device.Synchronize();
}

}  // namespace landrace
