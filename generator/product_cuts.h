// Where the partition cuts around tiled products. Each has a stage to itself, with what is
// pointwise before and after it, and with the short reductions whose terms lie within one tile.
#pragma once

#include <set>
#include <vector>

#include "generator/schedule.h"
#include "generator/uses.h"

namespace landrace {

struct ProductCuts {
  std::set<NodeId> stored;
  std::set<NodeId> decided;  // No `boundary` gene is left to read for these.
  // A gene has left these products in the stage of their users, whatever becomes of their tiles.
  std::set<NodeId> fused;
};

// Also enters the products, the reductions that join them and the cuts in `boundaries`.
ProductCuts CutAroundProducts(const Task& task, const std::vector<NodeUses>& uses,
                              const Machine& machine, GeneReader& genes, Boundaries& boundaries);

// A stage that reduces across threads has no tiles, and a view may mix a product's rows with its
// columns.
bool SpoilsTiles(const Graph& graph, const Stage& stage, ValueId loop);

}  // namespace landrace
