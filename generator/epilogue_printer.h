// Prints the end of a tiled kernel: the sums pass through shared memory, so that the results are
// written in order. The text may use `tile_sums`, `tile_memory`, SUMS and COLUMNS.
#pragma once

#include <array>

#include "generator/kernel_writer.h"
#include "generator/product_plan.h"

namespace landrace {

// The variables that hold a block's tile on each side.
inline constexpr std::array<const char*, 2> kTileNumbers = {"tile_down", "tile_across"};

// The sums lie in the threads' registers as `engine` leaves them.
void PrintEpilogue(KernelWriter& out, const ProductPlan& plan, Engine engine);

}  // namespace landrace
