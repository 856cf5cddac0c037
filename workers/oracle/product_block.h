// Lets a GPU's block of threads make a rectangle of a large f32 contraction's results, from factors
// that they share through local memory. Each result adds the same terms as alone. A plain
// evaluation in f32 adds them in the same order too.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "task/graph.h"
#include "workers/oracle/node_printer.h"

namespace landrace {

// The results are a batch of matrices. Only the first operand varies with their rows, and only the
// second with their columns.
struct ProductBlock {
  std::vector<int> batch_axes;
  std::array<std::vector<int>, 2> side_axes;  // By operand.
  int warps_down = 1;                         // Of eight. Each makes 32 x 32 results.
};

// None for any other node, or where most of a block would be idle.
std::optional<ProductBlock> ProductBlockFor(const Graph& graph, NodeId id);

// What the statements below call. Their kernel must begin with BLOCK_MEMORY.
std::string_view ProductBlockFunctions();

// Statements that do what oracle.cl's REDUCE would, for a node whose first cell is `offset`.
std::string PrintProduct(const Graph& graph, NodeId id, const ProductBlock& block, int64_t offset,
                         NodePrinter& nodes);

}  // namespace landrace
