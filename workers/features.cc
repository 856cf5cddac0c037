#include "workers/features.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "task/roofline.h"
#include "task/task_proto.h"
#include "workers/device/tokens.h"

namespace landrace {
namespace {

// The plan without its source, its line numbers, and the names that its author chose.
std::string AnonymousPlan(proto::LaunchPlan plan) {
  std::map<std::string, std::string> numbers;
  for (proto::Scratch& scratch : *plan.mutable_scratch()) {
    scratch.set_name(numbers.emplace(scratch.name(), std::to_string(numbers.size())).first->second);
  }
  const auto rename = [&](std::string& name) {
    if (numbers.contains(name)) name = numbers.at(name);
  };
  for (std::string& name : *plan.mutable_zero()) rename(name);
  for (proto::Launch& launch : *plan.mutable_launches()) {
    launch.clear_kernel();
    launch.clear_line();
    for (proto::Argument& argument : *launch.mutable_args()) {
      if (argument.has_tensor()) rename(*argument.mutable_tensor());
    }
  }
  plan.clear_translation_unit();
  plan.clear_params();
  plan.clear_file_name();
  return plan.SerializeAsString();
}

int64_t BytesPassed(const proto::Launch& launch, const std::map<std::string, TensorType>& tensors) {
  std::set<std::string> seen;
  int64_t bytes = 0;
  for (const proto::Argument& argument : launch.args()) {
    if (argument.has_tensor() && seen.insert(argument.tensor()).second) {
      bytes += tensors.at(argument.tensor()).bytes();
    }
  }
  return bytes;
}

double ThreadCount(const proto::Launch& launch) {
  double threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    threads *= static_cast<double>(launch.grid(axis).size()) * launch.block(axis);
  }
  return threads;
}

}  // namespace

proto::Features KernelFeatures(const Task& task, const LoadedPlan& program,
                               const proto::Features& of_code) {
  const proto::LaunchPlan& plan = program.plan();
  proto::Features features = of_code;
  std::map<std::string, TensorType> tensors;
  for (const TaskInput& input : task.inputs) tensors[input.name] = input.type;
  for (const TaskOutput& output : task.outputs) tensors[output.name] = output.type;
  const TensorType largest =
      std::max_element(tensors.begin(), tensors.end(), [](const auto& a, const auto& b) {
        return a.second.elements() < b.second.elements();
      })->second;
  for (const proto::Scratch& scratch : plan.scratch()) {
    tensors[scratch.name()] = FromProto(scratch.type());
    features.set_scratch_bytes(features.scratch_bytes() + tensors[scratch.name()].bytes());
  }

  int64_t passed = 0;
  double threads = 1;
  for (const proto::Launch& launch : plan.launches()) {
    const KernelResources used = program.module().Resources(launch.kernel());
    features.set_registers(std::max(features.registers(), used.registers));
    features.set_spill_bytes(std::max(features.spill_bytes(), used.spill_bytes));
    features.set_shared_bytes(
        std::max(features.shared_bytes(), used.static_shared_bytes + launch.shared_bytes()));
    const bool clustered = std::any_of(launch.cluster().begin(), launch.cluster().end(),
                                       [](int blocks) { return blocks > 1; });
    if (clustered || launch.cooperative()) features.set_grid_wide(true);
    passed += BytesPassed(launch, tensors);
    threads = std::max(threads, ThreadCount(launch));
  }
  features.set_launches(plan.launches_size());
  features.set_passes(static_cast<double>(passed) /
                      static_cast<double>(std::max<int64_t>(CompulsoryCost(task).bytes(), 1)));
  features.set_work_per_thread(static_cast<double>(largest.elements()) / threads);
  // OpenCL source shows when no access is a vector, however wide a scalar of another type is.
  if (features.widest_access_elements() != 1) {
    features.set_widest_access_elements(
        std::max(1, features.widest_access_bytes() / ByteSize(largest.dtype)));
  }
  features.set_binary_hash(HashText(AnonymousPlan(plan), of_code.binary_hash()));
  return features;
}

proto::Profile KernelOccupancy(const proto::Device& device, const LoadedPlan& program) {
  const auto& launches = program.plan().launches();
  const auto largest = std::max_element(launches.begin(), launches.end(), [](auto& a, auto& b) {
    return ThreadCount(a) < ThreadCount(b);
  });
  proto::Profile profile;
  if (largest == launches.end()) return profile;
  const double block =
      static_cast<double>(largest->block(0)) * largest->block(1) * largest->block(2);
  const double per_sm = ThreadCount(*largest) / block / device.sm_count();
  if (const int resident = program.module().BlocksPerSm(*largest); resident > 0) {
    constexpr double kWarp = 32;
    profile.set_occupancy(resident * std::ceil(block / kWarp) * kWarp /
                          device.max_threads_per_sm());
    profile.set_waves(per_sm / resident);
  } else if (device.is_cpu() || per_sm < 1) {
    profile.set_waves(per_sm);
  }
  return profile;
}

}  // namespace landrace
