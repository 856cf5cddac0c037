// Lets one of the oracle's threads make several results of a large contraction, so that each factor
// that it reads serves many of them. Every result still adds the same terms in the same order.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "task/graph.h"
#include "workers/oracle/node_printer.h"

namespace landrace {

// A thread's results along an axis that only one of the operands varies with. Those of thread g lie
// at g, g + spacing and so on, which keeps neighbouring threads on neighbouring elements.
struct TileSide {
  int axis = -1;  // If there is none, the count is 1.
  int64_t count = 1;
  int64_t spacing = 1;
};

using ProductTile = std::array<TileSide, 2>;  // By operand.

bool IsLargeProduct(const Graph& graph, NodeId id);
bool MayVaryAlong(const Node& operand, int axis);

// None for any other node, or for one with no factor to share.
std::optional<ProductTile> ProductTileFor(const Graph& graph, NodeId id,
                                          const std::map<NodeId, int64_t>& stored);

// Statements that do what oracle.cl's REDUCE would, for a node whose first cell is `offset`.
std::string PrintProduct(const Graph& graph, NodeId id, const ProductTile& tile, int64_t offset,
                         NodePrinter& nodes);

}  // namespace landrace
