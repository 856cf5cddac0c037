// The direct form of a product: a thread keeps a tile of sums in registers, and reads its factors
// straight from memory. It needs no shared memory and no barrier, so it suits a CPU, and products
// with few terms.
#pragma once

#include <vector>

#include "generator/layout.h"
#include "generator/product_axes.h"

namespace landrace {

// A thread's tile is `lines` results along one side of the product, times a vector along one axis
// of the other. kBandVariable counts groups of lines, kColumnVariable vectors, and kRowVariable all
// other axes. As a Layout it is the epilogue, for one line.
struct DirectPlan : Layout {
  bool cpu = false;
  int64_t planes = 1;
  int64_t bands = 1;
  int64_t lines = 1;
  std::vector<Index> line_valid;
  // The terms are kRunVariable, which is looped over, times kPartVariable, which is unrolled.
  int64_t runs = 1;
  int64_t parts = 1;
  // Each has one store, which gives a factor. That is 0 where `valid` does not hold.
  Layout down;          // Varies with kLineVariable.
  Layout across;        // Varies with kElementVariable.
  bool packed = false;  // An earlier launch lays `across` out in the order in which it is read.
  ValueId sum = 0;

  int64_t PackedWords() const { return planes * vectors * runs * parts * vector; }
};

DirectPlan PlanDirect(const Stage& stage, ValueId loop, ProductAxes axes, StageGenes& genes);

}  // namespace landrace
