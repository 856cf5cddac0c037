// Plans the form of a Contract stage in which tiles of both operands pass through shared memory.
#pragma once

#include "generator/product_plan.h"
#include "task/status.h"

namespace landrace {

// `loop` and `axes` are from FindTiledProduct.
absl::StatusOr<ProductPlan> PlanProduct(const Stage& stage, ValueId loop, ProductAxes axes,
                                        StageGenes& genes);

}  // namespace landrace
