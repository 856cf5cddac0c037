// The Contract family's form for convolutions on Hopper. A block makes a box of pixels. It loads
// the image under that box once, with its halo, and each tap's product reads it from another start.
#pragma once

#include <optional>

#include "generator/halo_axes.h"
#include "generator/product_plan.h"

namespace landrace {

// Its rows are the box's pixels, and their operand is the halo: a thread takes one place in it, as
// kColumnVariable, and `lines` parts of channels, which are number kRunVariable of the `chunks`.
// Its kRowVariable is the box. Distances in the halo count places.
struct HaloPlan : ProductPlan {
  ProductAxes axes;
  AxisGroup boxes;  // The first variables of the rows.
  int64_t places = 1;
  int64_t rounds = 1;  // In which the block's threads load them.
  int64_t chunks = 1;
  int64_t chunk_parts = 1;  // Of terms: those of a chunk's channels, for each tap.
  Index part_start;         // Where part kColumnVariable of those lies, for the first pixel.
  Index strip_start;        // Of strip kRowVariable.
  int64_t eight_rows = 8;   // From each eight rows of a strip to the next.

  const OperandPlan& halo() const { return operands[0]; }
};

// Those of a product that this form suits, on this machine.
std::optional<HaloAxes> AxesForHalo(const Stage& stage, ValueId loop, const ProductAxes& axes,
                                    const Machine& machine);

// Whether at least half of the channels that it would multiply exist.
bool FillsHaloParts(const HaloAxes& halo, const Storage& storage);

HaloPlan PlanHalo(const Stage& stage, ValueId loop, ProductAxes axes, HaloAxes halo,
                  StageGenes& genes);

}  // namespace landrace
