// What becomes of each node of a graph further on.
#pragma once

#include <vector>

#include "task/graph.h"

namespace landrace {

struct NodeUses {
  double reuse = 1;        // How often its views read each of its elements.
  bool spreads = false;    // It feeds, however far on, a broadcast or a reduction.
  bool broadcast = false;  // It feeds a broadcast with no reduction between.
  std::vector<NodeId> users;
};

std::vector<NodeUses> TraceUses(const Graph& graph);

}  // namespace landrace
