#include "generator/uses.h"

#include <algorithm>

#include "generator/graph_queries.h"

namespace landrace {

std::vector<NodeUses> TraceUses(const Graph& graph) {
  std::vector<NodeUses> uses(graph.size());
  for (NodeId id = static_cast<NodeId>(graph.size()) - 1; id >= 0; --id) {
    const Node& node = graph[id];
    for (NodeId operand : node.operands) {
      uses[operand].users.push_back(id);
      uses[operand].spreads |=
          uses[id].spreads || IsExpansion(graph, id) || FoldedExtent(graph, id) > 1;
      uses[operand].broadcast |=
          IsExpansion(graph, id) || (uses[id].broadcast && FoldedAxes(node).empty());
    }
    if (!node.as<View>()) continue;
    const NodeId source = node.operands[0];
    const double growth = static_cast<double>(node.type.elements()) /
                          static_cast<double>(graph[source].type.elements());
    uses[source].reuse = std::max(uses[source].reuse, uses[id].reuse * growth);
  }
  return uses;
}

}  // namespace landrace
