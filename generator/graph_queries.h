// Facts about a graph's structure that fusion and scheduling go by.
#pragma once

#include <string>
#include <vector>

#include "task/graph.h"

namespace landrace {

// How many elements a Reduce, Contract or Scan combines into a result; 1 for any other node.
int64_t FoldedExtent(const Graph& graph, NodeId id);

// An index into a reduction's operand: `kept` on the other axes, and `along` on the folded ones.
std::vector<Index> OperandIndex(const Graph& graph, NodeId id, std::vector<Index> kept,
                                const std::vector<Index>& along);
Shape FoldedShape(const Graph& graph, NodeId id);

// A view that reads each element of its source once, in the same order or in any order.
bool IsReshape(const Graph& graph, NodeId id);
bool IsRearrangement(const Graph& graph, NodeId id);
// A view that is larger than its source, and so reads elements again.
bool IsExpansion(const Graph& graph, NodeId id);

// Where a view reads its source. `at` holds its own index, then one for each gather operand.
std::vector<Index> ApplyView(const std::vector<Index>& expressions, const std::vector<Index>& at);

bool Mentions(const std::vector<Index>& indices, int variable);

// A name for each node, unique in the graph: the task's own where there is one.
std::vector<std::string> NodeLabels(const Graph& graph);

}  // namespace landrace
