// Moves a Fold stage over a product's channels, such as a softmax, into the product's tiles. A
// thread of the epilogue then takes a whole row, and its folds become loops.
#pragma once

#include <optional>

#include "generator/schedule.h"

namespace landrace {

// One Map stage that does the work of both, if `rows` reads what `product` stores, and its tiles
// can hold them. Whether anything else needs that tensor is for the caller to know.
std::optional<Stage> WithRowsInTiles(const Stage& product, const Stage& rows,
                                     const Machine& machine);

}  // namespace landrace
