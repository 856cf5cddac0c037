// Lays out a task's oracle, and prints it as a kernel that does a numbered step at each launch.
//
// Expected outputs are never stored: the comparison computes each element as it goes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "task/task.h"
#include "workers/oracle/product_block.h"
#include "workers/oracle/product_tile.h"

namespace landrace {

// oracle.cl has the same fields.
struct OracleStep {
  int64_t number = 0;
  int64_t lanes = 1;          // A reduction's threads take turns in groups of this many,
  int64_t run = 1;            // each folds this many terms,
  int64_t parts = 1;          // and each result has this many threads.
  double tensor_rms = 0;      // The least scale of a coarse error.
  double bound = 0;           // A comparison counts the elements beyond it,
  int64_t counts_coarse = 0;  // by their coarse error or their own,
  int64_t exempting = 0;      // leaves out those that are marked,
  int64_t marking = 0;        // and first marks those that are far off.
  int64_t position = 0;       // Of the expected value that a probe gives.
  int64_t poison = -1;        // The byte that the output held before its run, if any.
  int64_t has_marks = 0;
  double mask_size = 0;
  double scale = 1;  // Multiplies the output's values.
};

// Fills a run of 8-byte cells in the store.
struct OracleStage {
  enum class Kind { kValues, kReduction, kScan };
  Kind kind = Kind::kValues;
  NodeId node = 0;
  int output = -1;  // For the root mean squares of an output's rows, its position.
  int64_t offset = 0;
  int64_t cells = 0;
  int combiner = 0;           // A Combiner, or kRmsCombiner.
  DType dtype = DType::kF32;  // Of the terms.
  int64_t length = 1;         // Terms a result, or the scanned axis.
  int64_t inner = 1;          // The distance between neighbouring terms.
  std::optional<ProductBlock> block;
  std::optional<ProductTile> tile;  // Only if there is no block.
};

struct OracleLayout {
  // The cells are the same either way.
  explicit OracleLayout(const Task& task, bool on_gpu = false);

  // A stage's step is its position. These follow them.
  int64_t CompareStep(size_t output) const {
    return static_cast<int64_t>(stages.size() + 2 * output);
  }
  int64_t ProbeStep(size_t output) const { return CompareStep(output) + 1; }

  const char* KernelOf(int64_t step) const;
  std::vector<std::string> Kernels() const;

  std::vector<OracleStage> stages;
  std::map<NodeId, int64_t> stored;  // Each stored node's first cell.
  int64_t cells = 1;
};

// Half the size of the smallest number in the task that looks like a mask, or the largest double.
double MaskSize(const Task& task);

// The kernel `oracle` takes a step, an Arithmetic, the two stores, the partials, the output, its
// marks, the errors, and then each input. With `plain`, the stages fill the second store by a plain
// evaluation, which the comparisons then take in place of the output. Stages with a tile are in
// the kernel `tiles`, and those with a block in `blocks`, which take the same.
std::string PrintOracle(const Task& task, const OracleLayout& layout, bool plain);

}  // namespace landrace
