// A launch plan with its code loaded on a device.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "task/task.h"
#include "workers/device/device.h"

namespace landrace {

// What each name in a plan stands for: a span for a tensor, and bytes for a scalar input.
using Bindings = std::map<std::string, LaunchArgument>;

// A scalar as a kernel takes it: f16 and bf16 as their 16 bits, and bool as one byte.
std::string ScalarBytes(DType dtype, const Scalar& value);

// "FILE:LINE" of the launch in its kernel file's header.
std::string PlaceOf(const proto::LaunchPlan& plan, const proto::Launch& launch);
// With "FILE: " in front of its message.
absl::Status InFileOf(const proto::LaunchPlan& plan, const absl::Status& status);

// FailedPrecondition unless each launch's arguments fit its kernel's parameters.
absl::Status CheckSignatures(const Task& task, const proto::LaunchPlan& plan,
                             const proto::Binary& binary);

class LoadedPlan {
 public:
  // Checks the signatures first.
  static absl::StatusOr<std::unique_ptr<LoadedPlan>> Load(Device& device, const Task& task,
                                                          const proto::LaunchPlan& plan,
                                                          const proto::Binary& binary);

  const proto::LaunchPlan& plan() const { return plan_; }
  const Module& module() const { return *module_; }
  // Queues the clearing of the plan's `zero` tensors, and then its launches.
  absl::Status Queue(const Bindings& bindings) const;

 private:
  LoadedPlan(Device& device, proto::LaunchPlan plan, std::unique_ptr<Module> module)
      : device_(device), plan_(std::move(plan)), module_(std::move(module)) {}

  Device& device_;
  proto::LaunchPlan plan_;
  std::unique_ptr<Module> module_;
};

}  // namespace landrace
