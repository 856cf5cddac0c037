#include "generator/product_cuts.h"

#include <algorithm>
#include <vector>

#include "generator/graph_queries.h"

namespace landrace {

Epilogue FindEpilogue(const Graph& graph, NodeId product, const std::set<NodeId>& products,
                      const std::set<NodeId>& stored) {
  std::vector<int> users(graph.size());
  std::vector<bool> follows_another(graph.size());
  std::vector<bool> follows(graph.size());
  Epilogue epilogue{product};
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    follows[id] = id == product;
    for (NodeId operand : graph[id].operands) {
      ++users[operand];
      follows[id] = follows[id] || follows[operand];
      follows_another[id] = follows_another[id] || (follows_another[operand] && id != product);
    }
    follows_another[id] =
        !stored.contains(id) && id != product && (follows_another[id] || products.contains(id));
    epilogue.meets_product |= follows[id] && follows_another[id];
  }
  int open_uses = users[product];
  for (NodeId id = product + 1; id < std::ssize(graph) && open_uses > 0; ++id) {
    const Node& node = graph[id];
    if (!follows[id]) continue;
    if (follows_another[id] || !(node.as<Map>() || IsReshape(graph, id))) break;
    open_uses += users[id] -
                 static_cast<int>(std::count_if(node.operands.begin(), node.operands.end(),
                                                [&](NodeId operand) { return follows[operand]; }));
    // A value that is rounded and then widened again is stored while it is narrow.
    const bool widens =
        IsHalfWidth(graph[node.operands[0]].type.dtype) && !IsHalfWidth(node.type.dtype);
    if (open_uses == users[id] && node.as<Map>() && !widens) epilogue.end = id;
  }
  return epilogue;
}

DType PrecisionOfFactors(const Task& task, NodeId product) {
  const auto all_outputs = [&](const auto& holds) {
    return std::all_of(task.outputs.begin(), task.outputs.end(),
                       [&](const TaskOutput& output) { return holds(output.type.dtype); });
  };
  if (all_outputs([](DType type) { return type == DType::kBF16; })) return DType::kBF16;
  const bool coarse = task.graph[product].as<Contract>()->allow_tf32 ||
                      all_outputs([](DType type) { return IsHalfWidth(type); });
  return coarse ? DType::kF16 : DType::kF32;
}

}  // namespace landrace
