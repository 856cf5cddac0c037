// Runs a task's reference in memory of its own, on copies of the inputs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/runner.pb.h"
#include "workers/device/workspace.h"
#include "workers/oracle/checksums.h"
#include "workers/oracle/inputs.h"

namespace landrace {

// Errors name the reference. Aborted means that it faulted or wrote outside a tensor, and
// FailedPrecondition that it cannot serve for another reason.
class ReferenceKernel {
 public:
  // `task` and `shared` must outlive it.
  static absl::StatusOr<std::unique_ptr<ReferenceKernel>> Create(
      const Task& task, const OwnKernels& shared, const proto::Executable& executable,
      double deadline_seconds);

  absl::Status CopyInputs(const Workspace& from);
  // Copies the inputs, alters those listed, and runs with NaN as poison.
  absl::Status RunAltered(const Workspace& from, const std::vector<size_t>& altered,
                          const Alteration& alteration, const std::string& inputs);
  // `inputs` names them, for messages.
  absl::Status Run(uint8_t poison, const std::string& inputs);
  Span output(size_t position) const { return workspace_.output(position); }
  // Overwrites its outputs and scratch.
  absl::Status Erase() { return workspace_.Prepare(program_->plan(), 0).status(); }

 private:
  ReferenceKernel(const Task& task, const OwnKernels& shared, double deadline_seconds)
      : task_(task), shared_(shared), checksums_(shared), deadline_seconds_(deadline_seconds) {}
  absl::Status RunAndInspect(uint8_t poison);

  const Task& task_;
  const OwnKernels& shared_;
  Checksums checksums_;
  double deadline_seconds_;
  std::unique_ptr<LoadedPlan> program_;
  Workspace workspace_;
};

}  // namespace landrace
