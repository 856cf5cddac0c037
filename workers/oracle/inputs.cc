#include "workers/oracle/inputs.h"

#include <algorithm>
#include <functional>

#include "task/interpreter.h"

namespace landrace {
namespace {

// Judged by a sample of its first row.
bool HasSortedRows(const TaskInput& input) {
  constexpr int64_t kMostSamples = 4096;
  const int64_t length = input.type.shape.empty() ? 1 : input.type.shape.back();
  const int64_t width = ByteSize(input.type.dtype);
  std::string bytes;
  for (int64_t k = 0; k < length; k += CeilDiv(length, kMostSamples)) {
    bytes.append(*input.data, k * width, width);
  }
  const std::vector<double> values =
      Decode({input.type.dtype, {std::ssize(bytes) / width}}, bytes).reals;
  return values.front() != values.back() &&
         (std::is_sorted(values.begin(), values.end()) ||
          std::is_sorted(values.begin(), values.end(), std::greater<>()));
}

// Shrinking keeps signs, zeros and probabilities valid. A sorted table, such as the edges of bins,
// must stay sorted, so it gets a single factor.
Alteration FileVariation(const TaskInput& input, uint64_t key) {
  if (!HasSortedRows(input)) return {.key = key, .factor = 0.75, .spread = 0.25};
  return {.factor = 0.75 + 0.2 * static_cast<double>(key >> 11) * 0x1p-53};
}

}  // namespace

absl::Status AlterInput(const OwnKernels& kernels, const Task& task, size_t input,
                        const Alteration& alteration, Span tensor) {
  Filling filling = FillingFor(task, input, {}, 0).values;
  filling.special_real = RoundTo(task.inputs[input].type.dtype, filling.special_real);
  return kernels.Run("alter", tensor, task.inputs[input].type.elements(), filling, alteration);
}

bool CanBeDamped(const TaskInput& input) {
  return !input.value && input.data == nullptr && !input.range && IsFloat(input.type.dtype);
}

absl::Status FillInput(const OwnKernels& kernels, const Task& task, size_t input,
                       const InputSet& set, Span tensor) {
  const TaskInput& declared = task.inputs[input];
  const TensorFilling filling = FillingFor(task, input, set.family, set.seed);
  if (declared.data == nullptr) {
    LR_RETURN_IF_ERROR(
        kernels.Run("generate", tensor, declared.type.elements(), filling.values, filling.labels));
    if (set.family.damping == 1 || !CanBeDamped(declared)) return absl::OkStatus();
    return AlterInput(kernels, task, input, {.factor = 1.0 / set.family.damping}, tensor);
  }
  LR_RETURN_IF_ERROR(kernels.device().Write(tensor, *declared.data));
  if (!set.vary_files || !IsFloat(declared.type.dtype)) return absl::OkStatus();
  return AlterInput(kernels, task, input, FileVariation(declared, filling.values.key), tensor);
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
