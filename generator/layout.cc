#include "generator/layout.h"

#include <algorithm>

namespace landrace {

bool Layout::IsStreamed(int patch, const Storage& storage) const {
  const Patch& found = patches.patches[patch];
  return (found.per_step || vectors == 1) &&
         landrace::IsStreamed(stage, storage.tensors[found.tensor]);
}

int64_t Layout::PatchBytes(int patch, const Storage& storage, const Machine& machine) const {
  const Patch& found = patches.patches[patch];
  const DType dtype = storage.tensors[found.tensor].type.dtype;
  // CUDA keeps elements packed in words, and OpenCL widens them as it loads.
  return found.chunks * (machine.cuda ? std::max(4, found.width * ByteSize(dtype))
                                      : found.width * ByteSize(ComputeType(dtype)));
}

void Layout::ChooseHints(bool loads_take_hints, StageGenes& genes) {
  bool streamed = false;
  bool wide = false;
  for (int i = 0; i < std::ssize(patches.patches); ++i) {
    if (!IsStreamed(i, genes.storage)) continue;
    const Patch& patch = patches.patches[i];
    streamed = true;
    wide = wide || patch.width * ByteSize(genes.storage.tensors[patch.tensor].type.dtype) == 16;
  }
  if (streamed && loads_take_hints) load_hint = ChooseLoadHint(wide, genes);
  store_hint = ChooseStoreHint(stage, vector, genes);
  wide_indices = NeedsWideIndices(stage);
  widest_access = genes.machine.widest_access();
}

void Layout::GuardGrowingTensors(const Storage& storage) {
  for (Patch& patch : patches.patches) {
    const Tensor& tensor = storage.tensors[patch.tensor];
    // Otherwise every slice is accessed as the last is at the largest size, which was looked at.
    const bool uneven = !valid.empty() || tensor.growth % patch.width != 0;
    if (tensor.growth > 0 && uneven) patch.may_overhang = true;
  }
}

std::string Layout::DescribeHints() const {
  std::string text = fast_math ? ", fast math" : "";
  if (load_hint == CacheHint::kStreaming) text += ", streaming loads";
  if (load_hint == CacheHint::kPrefetching) text += ", prefetching loads";
  if (store_hint == CacheHint::kStreaming) text += ", streaming stores";
  if (min_blocks_per_sm > 0) text += ", " + std::to_string(min_blocks_per_sm) + " blocks an SM";
  return text;
}

}  // namespace landrace
