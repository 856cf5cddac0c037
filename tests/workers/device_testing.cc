#include "tests/workers/device_testing.h"

#include <mutex>

#include "task/kernels/kernel_file.h"
#include "workers/device/device.h"
#include "workers/device/workspace.h"
#include "workers/targets/targets.h"

namespace landrace {
namespace {

Device* OpenOrNull(proto::Target target) {
  auto device = OpenDevice(target);
  return device.ok() ? device->release() : nullptr;
}

Device* SharedDevice(proto::Target target) {
  if (target == proto::TARGET_CUDA) {
    static Device* const cuda = OpenOrNull(target);
    return cuda;
  }
  static Device* const opencl = OpenOrNull(target);
  return opencl;
}

absl::StatusOr<std::vector<HostTensor>> RunProgram(Device& device, const Task& task,
                                                   const LoadedPlan& program,
                                                   const std::vector<HostTensor>& inputs) {
  LR_ASSIGN_OR_RETURN(Workspace workspace, Workspace::Allocate(device, task));
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!task.inputs[k].value) {
      LR_RETURN_IF_ERROR(device.Write(workspace.input(k), Encode(inputs[k])));
    } else if (IsFloat(task.inputs[k].type.dtype)) {
      workspace.set_scalar(k, inputs[k].reals.at(0));
    } else {
      workspace.set_scalar(k, inputs[k].integers.at(0));
    }
  }
  LR_ASSIGN_OR_RETURN(const Bindings bindings, workspace.Prepare(program.plan(), kNanPoison));
  LR_RETURN_IF_ERROR(program.Queue(bindings));
  LR_RETURN_IF_ERROR(workspace.CheckBands(program.plan()));
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (task.inputs[k].value) continue;
    LR_ASSIGN_OR_RETURN(const std::string bytes, device.Read(workspace.input(k)));
    if (bytes != Encode(inputs[k])) return absl::DataLossError("changed " + task.inputs[k].name);
  }
  std::vector<HostTensor> outputs;
  for (size_t k = 0; k < task.outputs.size(); ++k) {
    LR_ASSIGN_OR_RETURN(const std::string bytes, device.Read(workspace.output(k)));
    outputs.push_back(Decode(task.outputs[k].type, bytes));
  }
  return outputs;
}

}  // namespace

const proto::Device* TestDevice(proto::Target target) {
  const Device* device = SharedDevice(target);
  return device == nullptr ? nullptr : &device->info();
}

absl::StatusOr<std::vector<HostTensor>> RunKernel(const Task& task, const proto::Kernel& kernel,
                                                  const std::vector<HostTensor>& inputs) {
  Device* device = SharedDevice(kernel.target());
  if (device == nullptr) return absl::NotFoundError("no device for the kernel's target");
  if (inputs.size() != task.inputs.size()) return absl::InternalError("wrong number of inputs");
  LR_ASSIGN_OR_RETURN(const proto::LaunchPlan plan, ResolveKernel(kernel, task, device->info()));
  LR_ASSIGN_OR_RETURN(const proto::Binary binary,
                      Compile(plan, device->info().compute_capability()));
  static std::mutex device_mutex;
  const std::lock_guard lock(device_mutex);
  LR_ASSIGN_OR_RETURN(const auto program, LoadedPlan::Load(*device, task, plan, binary));
  return RunProgram(*device, task, *program, inputs);
}

absl::Status CompileForCuda(const proto::LaunchPlan& plan, int compute_capability) {
  if (plan.target() != proto::TARGET_CUDA) return absl::InternalError("not a CUDA plan");
  return Compile(plan, compute_capability).status();
}

}  // namespace landrace
