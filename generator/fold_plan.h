// The Fold family: threads share a row, and trade partial results between passes over it.
#pragma once

#include <set>
#include <vector>

#include "generator/layout.h"
#include "generator/passes.h"
#include "task/status.h"

namespace landrace {

// Where the row stays between passes.
enum class Residency { kMemory, kRegisters, kShared };

struct FoldPlan : Layout {
  // Adjacent threads, and the elements of a vector, lie in adjacent rows and not along one row.
  bool across_rows = false;
  int64_t row_groups = 1;  // The extent of kRowVariable.
  int64_t lanes = 1;       // Threads of a block that share a row.
  int64_t rows = 1;        // Values of kRowVariable in a block.
  int64_t cluster = 1;     // Blocks that share a row within one launch.
  int64_t split = 1;       // Blocks that share a row through scratch, with one launch a pass.
  int64_t chain = 1;  // Blocks that share a row in one launch, each handing its scan to the next.
  int64_t depth = 1;  // Vectors that one thread takes, of which `steps` at a time.
  bool blocked = false;             // A thread's steps are adjacent, where otherwise the lanes are.
  Index place;                      // An element's column in the frame.
  std::vector<Index> vector_valid;  // Which vectors hold an element, besides the range of numbers.

  Residency residency = Residency::kMemory;
  bool async_copies = false;
  int64_t turns = 1;   // Rows that a block takes one after another, copying each during the last.
  std::set<int> kept;  // The patches that stay.

  Followers followers;
  std::vector<Pass> passes;

  int64_t parts() const { return cluster * split * chain; }
  int64_t row_blocks() const { return CeilDiv(row_groups, rows * turns); }
  // How many rows one thread works on.
  int rows_per_thread() const { return across_rows ? vector : 1; }
};

absl::StatusOr<FoldPlan> PlanFold(const Stage& stage, StageGenes& genes);

}  // namespace landrace
