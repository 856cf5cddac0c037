// Fills device memory with a task's inputs. It needs no oracle and no Workspace.
#pragma once

#include <cstdint>
#include <vector>

#include "workers/oracle/families.h"
#include "workers/oracle/own_kernels.h"

namespace landrace {

// With a task, it decides every input.
struct InputSet {
  InputFamily family;  // One of FamiliesFor(task).
  uint64_t seed = 0;
  bool vary_scalars = false;
  bool vary_files = false;  // Their floating values; integers from a file never change.
};

// Queues the filling of one tensor input, and writes nothing outside `tensor`.
absl::Status FillInput(const OwnKernels& kernels, const Task& task, size_t input,
                       const InputSet& set, Span tensor);

// The same for each of Task::inputs. The span at a scalar input's position is not used.
absl::Status FillInputs(const OwnKernels& kernels, const Task& task, const InputSet& set,
                        const std::vector<Span>& tensors);

// The value of a scalar input.
Scalar ScalarInput(const Task& task, size_t input, const InputSet& set);

}  // namespace landrace
