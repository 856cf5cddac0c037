#include "workers/oracle/inputs.h"

namespace landrace {

absl::Status FillInput(const OwnKernels& kernels, const Task& task, size_t input,
                       const InputSet& set, Span tensor) {
  const TaskInput& declared = task.inputs[input];
  if (declared.data != nullptr) return kernels.device().Write(tensor, *declared.data);
  const TensorRecipe recipe = RecipeFor(task, input, set.family, set.seed);
  return kernels.Run("generate", tensor, declared.type.elements(), recipe.values, recipe.labels);
}

absl::Status FillInputs(const OwnKernels& kernels, const Task& task, const InputSet& set,
                        const std::vector<Span>& tensors) {
  for (size_t k = 0; k < task.inputs.size(); ++k) {
    if (!task.inputs[k].value) LR_RETURN_IF_ERROR(FillInput(kernels, task, k, set, tensors[k]));
  }
  return absl::OkStatus();
}

Scalar ScalarInput(const Task& task, size_t input, const InputSet& set) {
  return set.vary_scalars ? VariedScalar(task, input, set.family, set.seed)
                          : task.inputs[input].value.value_or(Scalar());
}

}  // namespace landrace
