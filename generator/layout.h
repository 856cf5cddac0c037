// A stage whose elements have been dealt out to threads: the part of a plan that both families
// have.
#pragma once

#include <string>
#include <vector>

#include "generator/access.h"
#include "generator/schedule.h"
#include "generator/stage.h"

namespace landrace {

struct Layout {
  Stage stage;  // Over the variables of one thread.
  Patches patches;
  int64_t threads = 1;
  int64_t helpers = 0;  // More threads of a block, which take no elements.
  int64_t blocks = 1;
  int vector = 1;                 // Adjacent elements that a thread takes at once.
  int64_t steps = 1;              // Vectors that it loads before it uses the first.
  int64_t vectors = 1;            // The extent of kColumnVariable.
  std::vector<Index> valid;       // Which elements of a vector exist, where some may not.
  int64_t shared_bytes = 0;       // Dynamic on CUDA.
  int widest_access = 16;         // Bytes.
  int64_t min_blocks_per_sm = 0;  // Caps the compiler's registers; 0 leaves them free.
  bool fast_math = false;
  bool wide_indices = false;
  CacheHint load_hint = CacheHint::kCached;
  CacheHint store_hint = CacheHint::kCached;
  std::string summary;
  // Where the stage grows, counts are those at the size being tuned, and this is what one slice has
  // of the outermost: elements of a flat Map, planes of another, or a Fold's row groups.
  int64_t per_slice = 0;

  // Whether a patch comes from device memory, and so is worth loading well ahead of its use.
  bool IsStreamed(int patch, const Storage& storage) const;
  // The bytes that one thread's patch takes, in registers or in shared memory.
  int64_t PatchBytes(int patch, const Storage& storage, const Machine& machine) const;
  // Reads the genes for cache hints, and settles the widths of indices and accesses.
  void ChooseHints(bool loads_take_hints, StageGenes& genes);
  // Has the accesses checked that may pass the end of a tensor at some size of the run-time dim.
  void GuardGrowingTensors(const Storage& storage);
  // ", fast math, streaming stores", or nothing.
  std::string DescribeHints() const;
};

}  // namespace landrace
