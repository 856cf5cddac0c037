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

// Whether a family's damping divides its values.
bool CanBeDamped(const TaskInput& input);

// Queues the filling of one tensor input, and writes nothing outside `tensor`.
absl::Status FillInput(const OwnKernels& kernels, const Task& task, size_t input,
                       const InputSet& set, Span tensor);

// The same for each of Task::inputs. The span at a scalar input's position is not used.
absl::Status FillInputs(const OwnKernels& kernels, const Task& task, const InputSet& set,
                        const std::vector<Span>& tensors);

// Multiplies each value by factor + spread * u +- nudge, where u is random by position, from 0 to
// 1, and the sign is random by value. own_kernels.cl has the same fields.
struct Alteration {
  uint64_t key = 0;
  double factor = 1;
  double spread = 0;
  double nudge = 0;
  int64_t stride = 1;  // Only the middle one of each so many elements is altered.
};

// Alters a floating tensor input in place. It keeps its range and its special values.
absl::Status AlterInput(const OwnKernels& kernels, const Task& task, size_t input,
                        const Alteration& alteration, Span tensor);

// The value of a scalar input.
Scalar ScalarInput(const Task& task, size_t input, const InputSet& set);

}  // namespace landrace
