// Where the partition cuts around tiled products. Each has a stage to itself, with what is
// pointwise before and after it, and with the short reductions whose terms lie within one tile.
#pragma once

#include <set>
#include <vector>

#include "generator/product_axes.h"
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

// Whether a view in the stage mixes the product's rows with its columns, which spoils its tiles.
bool MixesSides(const Graph& graph, const Stage& stage, const TiledProduct& product);

}  // namespace landrace
