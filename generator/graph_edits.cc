#include "generator/graph_edits.h"

#include "task/mistake.h"

namespace landrace {

std::optional<Task> WithRules(const Task& task, const std::map<NodeId, GraphRule>& rules) try {
  front::GraphBuilder builder(task.inputs, false);
  std::vector<NodeId> renumbered;
  for (NodeId id = 0; id < std::ssize(task.graph); ++id) {
    Node node = task.graph[id];
    for (NodeId& operand : node.operands) operand = renumbered[operand];
    renumbered.push_back(rules.contains(id) ? rules.at(id)(builder, node) : builder.Add(node));
    builder.Name(renumbered.back(), node.name);
  }
  Task rewritten{.dims = task.dims, .outputs = task.outputs};
  for (TaskOutput& output : rewritten.outputs) output.node = renumbered[output.node];
  builder.Finish(rewritten);
  return rewritten;
} catch (const front::Mistake&) {
  return std::nullopt;
}

NodeId AddReshape(front::GraphBuilder& graph, NodeId source, const Shape& shape) {
  const TensorType& type = graph[source].type;
  return graph.Add({View{.index = Unflatten(Flatten(AxisVariables(shape), shape), type.shape)},
                    {type.dtype, shape},
                    {source}});
}

}  // namespace landrace
