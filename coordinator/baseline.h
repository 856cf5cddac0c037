// The kernels that a task begins with, and which of them is its baseline. Pure.
#pragma once

#include <string>
#include <vector>

#include "proto/store.pb.h"
#include "task/status.h"
#include "task/task.h"

namespace landrace {

// What reports call a user's kernel: "reference spmv.cu".
std::string BaselineName(const std::string& role, const proto::Kernel& kernel);

constexpr const char* kPlainProgramName = "plain program";

struct GivenKernel {
  proto::Proposal proposal;  // Without its id.
  std::string name;          // As a baseline.
};

// In the order in which they are tried as the baseline: the user's own, then the plain program.
// An error says why the task cannot run on this device.
absl::StatusOr<std::vector<GivenKernel>> GivenKernels(const Task& task, const proto::Device& device,
                                                      const proto::Settings& settings);

// Whether the search takes it as a candidate, once `baseline` has been chosen.
bool Competes(const GivenKernel& given, const proto::Binding& binding,
              const proto::Settings& settings);

}  // namespace landrace
