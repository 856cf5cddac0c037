// Finds attention in a graph by its shape, so that it may be written out by hand: a product whose
// one factor is the softmax, along the summed axis, of scores that are pointwise in another
// product.
#pragma once

#include <optional>
#include <vector>

#include "generator/schedule.h"
#include "generator/uses.h"

namespace landrace {

// Only if the machine has an Attend family, and nothing else needs the scores or their weights.
std::optional<Attention> FindAttention(const Task& task, const std::vector<NodeUses>& uses,
                                       NodeId product, const Machine& machine);

}  // namespace landrace
