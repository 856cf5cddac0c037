// The evaluator's own device code, and how it is launched.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "workers/device/device.h"

namespace landrace {

// A plan that compiles `source`, written in the dialect of dialect.cl, for the device.
proto::LaunchPlan DialectPlan(const proto::Device& device, const std::string& source,
                              const std::vector<std::string>& kernels);
// That of own_kernels.cl, whose kernels are the same for every task.
proto::LaunchPlan OwnKernelsPlan(const proto::Device& device);
// Its failures are never the user's, or a candidate's, so they are Internal.
absl::StatusOr<proto::Binary> CompileOwn(const proto::LaunchPlan& plan,
                                         const proto::Device& device);
// Does what CompileOwn does, perhaps from a cache.
using OwnCompiler = std::function<absl::StatusOr<proto::Binary>(const proto::LaunchPlan&)>;

// Loaded code in that dialect.
class OwnKernels {
 public:
  static absl::StatusOr<OwnKernels> Load(Device& device, const proto::Binary& binary);

  Device& device() const { return *device_; }
  int64_t block_size() const { return device_->info().is_cpu() ? 1 : 256; }
  // Of the usual grid, which fills the device once.
  int64_t threads() const;

  // Queues a kernel. A Span is passed as a pointer, and anything else by value.
  template <typename... Arguments>
  absl::Status Run(const std::string& kernel, const Arguments&... arguments) const {
    return RunOn(threads(), kernel, {Pass(arguments)...});
  }
  absl::Status RunOn(int64_t thread_count, const std::string& kernel,
                     const std::vector<LaunchArgument>& arguments) const;

 private:
  OwnKernels(Device& device, std::unique_ptr<Module> module)
      : device_(&device), module_(std::move(module)) {}
  static LaunchArgument Pass(const Span& span) { return span; }
  template <typename Value>
  static LaunchArgument Pass(const Value& value) {
    return BytesOf(value);
  }

  Device* device_;
  std::unique_ptr<Module> module_;
};

}  // namespace landrace
