// Where a reference kernel may be at fault in ways that running it on nudged inputs does not show.
#pragma once

#include <vector>

#include "workers/oracle/reference_kernel.h"
#include "workers/oracle/truth.h"

namespace landrace {

// Each call speaks of the inputs in `workspace`, on which the oracle has been evaluated, and may
// overwrite the kernel's outputs. The references must outlive it.
class ReferenceLeeway {
 public:
  ReferenceLeeway(const Task& task, const Workspace& workspace, ReferenceKernel& kernel,
                  Oracle& oracle)
      : task_(task),
        workspace_(workspace),
        kernel_(kernel),
        oracle_(oracle),
        outputs_(task.outputs.size()) {}

  // On the first family. `rescaled` lists the inputs that variants scale; it may be empty.
  absl::Status LearnSums(const std::vector<size_t>& rescaled, const std::string& inputs);
  // On the first family, and then on any others.
  absl::Status LearnSizes(const InputFamily& family);

  absl::StatusOr<Leeway> For(size_t output, const InputFamily& family, const Mismatch& mismatch,
                             const std::string& inputs);

 private:
  struct Output {
    // About how many terms the reference may add into one accumulator for each element; 0 if they
    // are few, or if rescaling shows what that loses.
    double terms = 0;
    double norm_at_an_offset = 0;  // What it is, or would be if it grew with the inputs.
  };

  absl::StatusOr<Errors> Compare(size_t output, double scale = 1);
  absl::StatusOr<bool> FollowsTheScale(size_t output);
  absl::StatusOr<std::string> Indecision(size_t output, const InputFamily& family,
                                         const Mismatch& mismatch, const std::string& inputs);

  const Task& task_;
  const Workspace& workspace_;
  ReferenceKernel& kernel_;
  Oracle& oracle_;
  std::vector<Output> outputs_;
};

}  // namespace landrace
