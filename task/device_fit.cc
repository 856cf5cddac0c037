#include "task/device_fit.h"

#include <fmt/format.h>

#include "task/task_proto.h"

namespace landrace {
namespace {

std::string Gigabytes(int64_t bytes) {
  return fmt::format("{:.2f} GB", static_cast<double>(bytes) / 1e9);
}

// Empty if the tensors fit. A limit of 0 is not known.
std::string Shortfall(const Task& task, const proto::Device& device) {
  std::vector<std::pair<std::string, int64_t>> tensors;
  for (const TaskInput& input : task.inputs) tensors.emplace_back(input.name, input.type.bytes());
  for (const TaskOutput& output : task.outputs) {
    tensors.emplace_back(output.name, output.type.bytes());
  }
  int64_t total = 0;
  for (const auto& tensor : tensors) total += tensor.second;
  if (device.memory_bytes() > 0 && total > device.memory_bytes()) {
    return fmt::format("it needs {} for its tensors, and {} has {}", Gigabytes(total),
                       device.name(), Gigabytes(device.memory_bytes()));
  }
  for (const auto& [name, bytes] : tensors) {
    if (device.max_allocation_bytes() == 0 || bytes <= device.max_allocation_bytes()) continue;
    return fmt::format("it needs {} for '{}', and {} has {} for one tensor", Gigabytes(bytes), name,
                       device.name(), Gigabytes(device.max_allocation_bytes()));
  }
  return "";
}

}  // namespace

absl::Status CheckFitsDevice(const Task& task, const proto::Device& device) {
  const auto refusal = [](const std::string& cause) {
    return absl::FailedPreconditionError("the task does not fit the device: " + cause);
  };
  if (const std::string cause = Shortfall(task, device); !cause.empty()) return refusal(cause);
  if (!task.run_time) return absl::OkStatus();
  const proto::RunTimeDim& dim = *task.run_time;
  for (const proto::Task& other : dim.other_sizes()) {
    LR_ASSIGN_OR_RETURN(Task resized, FromProto(other));
    if (resized.dims[dim.name()] != dim.high()) continue;
    if (const std::string cause = Shortfall(resized, device); !cause.empty()) {
      return refusal(fmt::format("with {} = {}, where its winner is checked, {}; lower the range",
                                 dim.name(), dim.high(), cause));
    }
  }
  return absl::OkStatus();
}

}  // namespace landrace
