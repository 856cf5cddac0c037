// Makes a graph anew, with some of its nodes replaced.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "task/graph_builder.h"

namespace landrace {

// Adds what replaces a node, whose operands are those of the new graph.
using GraphRule = std::function<NodeId(front::GraphBuilder&, const Node&)>;

// The result has only the inputs, outputs, dims and graph. Nothing if it would pass a graph's
// limits.
std::optional<Task> WithRules(const Task& task, const std::map<NodeId, GraphRule>& rules);

NodeId AddReshape(front::GraphBuilder& graph, NodeId source, const Shape& shape);

}  // namespace landrace
