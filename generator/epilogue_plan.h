// What a block does with the sums of its tile: the rest of the stage, and its stores.
#pragma once

#include "generator/product_plan.h"

namespace landrace {

// Gives the operands their extents and windows, and finds the side along which results are written.
void MeasureSides(const Stage& stage, const ProductAxes& axes, ProductPlan& plan);

// Makes the plan's own Layout, once the operands have their tiles.
void LayOutEpilogue(const Stage& stage, const ProductAxes& axes, const Storage& storage,
                    ProductPlan& plan);

}  // namespace landrace
