// The device of this machine, for commands that need no coordinator.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "proto/device.pb.h"
#include "proto/evaluation.pb.h"
#include "proto/kernel.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

struct TargetReport {
  proto::Target target = proto::TARGET_UNSPECIFIED;
  // Libraries, versions and folders, as far as they were found: {"NVRTC", "13.0 (PATH)"}.
  std::vector<std::pair<std::string, std::string>> facts;
  absl::StatusOr<proto::Device> device;  // Without its ceilings; or why the target is of no use.
};

// What this machine offers each target, CUDA first. The facts also say what guards the sandbox has,
// and whether compute-sanitizer and ncu work, which is found by trying them.
std::vector<TargetReport> DiagnoseTargets();

// The best device of `target`, or with TARGET_UNSPECIFIED the best of all, without its ceilings.
// NotFound says what was tried, and why each failed.
absl::StatusOr<proto::Device> FindDevice(proto::Target target);

struct CheckOptions {
  uint64_t seed = 0;
  std::optional<proto::Kernel> baseline;  // Timed in turn with the kernel.
  bool sanitizer = true;
  bool counters = false;  // Where they cannot be read, a note says why.
  bool ceilings = true;
};

struct CheckedKernel {
  proto::Result result;
  proto::Device device;  // With its ceilings if they were asked for and the kernel is correct.
};

// Evaluates one kernel with PURPOSE_CONFIRM and no coordinator. Whatever the kernel does is a
// verdict; an error means that the device, the task or the baseline is at fault.
absl::StatusOr<CheckedKernel> CheckKernel(const Task& task, const proto::Kernel& kernel,
                                          const CheckOptions& options);

}  // namespace landrace
