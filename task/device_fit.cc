#include "task/device_fit.h"

#include <fmt/format.h>

#include "task/task_proto.h"

namespace landrace {
namespace {

absl::Status DoesNotFit(const std::string& cause) {
  return absl::FailedPreconditionError("the task does not fit the device: " + cause);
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
    return fmt::format("it needs {} for its tensors, and {} has {}", FormatBytes(total),
                       device.name(), FormatBytes(device.memory_bytes()));
  }
  for (const auto& [name, bytes] : tensors) {
    if (device.max_allocation_bytes() == 0 || bytes <= device.max_allocation_bytes()) continue;
    return fmt::format("it needs {} for '{}', and {} has {} for one tensor", FormatBytes(bytes),
                       name, device.name(), FormatBytes(device.max_allocation_bytes()));
  }
  return "";
}

}  // namespace

std::string FormatBytes(int64_t bytes) {
  const auto count = static_cast<double>(bytes);
  return count < 1e9 ? fmt::format("{:.1f} MB", count / 1e6)
                     : fmt::format("{:.2f} GB", count / 1e9);
}

absl::Status CheckFitsDevice(const Task& task, const proto::Device& device) {
  if (const std::string cause = Shortfall(task, device); !cause.empty()) return DoesNotFit(cause);
  return CheckTopOfRange(task, [&](const Task& top) { return Shortfall(top, device); });
}

absl::Status CheckTopOfRange(const Task& task,
                             const std::function<std::string(const Task&)>& shortfall) {
  if (!task.run_time) return absl::OkStatus();
  const proto::RunTimeDim& dim = *task.run_time;
  for (auto other = dim.other_sizes().rbegin(); other != dim.other_sizes().rend(); ++other) {
    LR_ASSIGN_OR_RETURN(Task resized, FromProto(*other));
    if (resized.dims[dim.name()] != dim.high()) continue;
    const std::string cause = shortfall(resized);
    if (cause.empty()) break;
    return DoesNotFit(fmt::format("with {} = {}, where its winner is checked, {}; lower the range",
                                  dim.name(), dim.high(), cause));
  }
  return absl::OkStatus();
}

absl::Status CheckIntermediatesFit(const Task& task, const proto::Device& device) {
  const Node* largest = nullptr;
  for (const Node& node : task.graph) {
    if (node.operands.empty() || node.as<View>() != nullptr) continue;
    if (largest == nullptr || node.type.bytes() > largest->type.bytes()) largest = &node;
  }
  const int64_t room = device.max_allocation_bytes();
  if (largest == nullptr || room == 0 || largest->type.bytes() <= room) return absl::OkStatus();
  return DoesNotFit(fmt::format(
      "its baseline, the plain program, needs {} for the intermediate {}{}, and {} has {} for one "
      "tensor; lower the sizes, or give a kernel under 'start' as the baseline",
      FormatBytes(largest->type.bytes()), largest->name.empty() ? "" : "'" + largest->name + "', ",
      largest->type.ToString(), device.name(), FormatBytes(room)));
}

}  // namespace landrace
