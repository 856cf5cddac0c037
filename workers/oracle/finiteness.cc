#include "workers/oracle/finiteness.h"

#include <algorithm>
#include <cmath>

namespace landrace {
namespace {

bool HasOp(const Node& node, Op op) {
  return node.as<Map>() != nullptr && node.as<Map>()->op == op;
}

// Whether `id` is only joined to "equals the running extreme", which is how cummax finds its index.
bool MarksARunningExtreme(const Graph& graph, NodeId id) {
  const auto meets_scan = [&](NodeId other) {
    return HasOp(graph[other], Op::kEqual) &&
           (graph[graph[other].operands[0]].as<Scan>() != nullptr ||
            graph[graph[other].operands[1]].as<Scan>() != nullptr);
  };
  return std::any_of(graph.begin() + id, graph.end(), [&](const Node& user) {
    return HasOp(user, Op::kOr) && (user.operands[0] == id || user.operands[1] == id) &&
           std::any_of(user.operands.begin(), user.operands.end(), meets_scan);
  });
}

// A loss guards the score that it gathers; that is no statement about the task's inputs.
bool IsGathered(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto* view = node.as<View>();
  if (view != nullptr && !view->gather_extents.empty()) return true;
  return (view != nullptr || HasOp(node, Op::kCast)) && IsGathered(graph, node.operands[0]);
}

// The value that `node` tests as abs(value) < inf, or abs(value) == inf.
std::optional<NodeId> SizeTestedValue(const Graph& graph, const Node& node) {
  if (!HasOp(node, Op::kLess) && !HasOp(node, Op::kEqual)) return std::nullopt;
  for (size_t side = 0; side < 2; ++side) {
    const Node& size = graph[node.operands[side]];
    const auto* limit = graph[node.operands[1 - side]].as<Constant>();
    if (HasOp(size, Op::kAbs) && limit != nullptr && std::isinf(ScalarAs<double>(limit->value)) &&
        !IsGathered(graph, size.operands[0])) {
      return size.operands[0];
    }
  }
  return std::nullopt;
}

std::set<NodeId> NodesBehind(const Graph& graph, std::set<NodeId> reached) {
  for (auto id = static_cast<NodeId>(graph.size()); id-- > 0;) {
    if (reached.contains(id) && IsFloat(graph[id].type.dtype))
      reached.insert(graph[id].operands.begin(), graph[id].operands.end());
  }
  return reached;
}

std::set<size_t> FreeInputsAmong(const Task& task, const std::set<NodeId>& nodes) {
  std::set<size_t> inputs;
  for (const NodeId id : nodes) {
    const auto* input = task.graph[id].as<Input>();
    if (input == nullptr) continue;
    const TaskInput& declared = task.inputs[input->position];
    if (IsFloat(declared.type.dtype) && !declared.value && !declared.range &&
        declared.data == nullptr)
      inputs.insert(input->position);
  }
  return inputs;
}

// Whether a reduction of infinities ends infinite or NaN hangs on how it is written.
std::set<NodeId> WithoutReducedNodes(const Graph& graph, std::set<NodeId> nodes) {
  std::set<NodeId> reductions;
  for (const NodeId id : nodes) {
    if (!graph[id].operands.empty() && graph[id].as<Map>() == nullptr &&
        graph[id].as<View>() == nullptr)
      reductions.insert(id);
  }
  for (const NodeId id : NodesBehind(graph, reductions)) nodes.erase(id);
  return nodes;
}

}  // namespace

TestedInputs FindTestedInputs(const Task& task) {
  const Graph& graph = task.graph;
  std::set<NodeId> for_nan;
  std::set<NodeId> for_infinity;
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    const Node& node = graph[id];
    const bool with_itself = (HasOp(node, Op::kNotEqual) || HasOp(node, Op::kEqual)) &&
                             node.operands[0] == node.operands[1];
    if (with_itself && !MarksARunningExtreme(graph, id)) for_nan.insert(node.operands[0]);
    if (const std::optional<NodeId> value = SizeTestedValue(graph, node)) {
      for_infinity.insert(*value);
      if (HasOp(node, Op::kLess)) for_nan.insert(*value);
    }
  }
  return {FreeInputsAmong(task, NodesBehind(graph, for_nan)),
          FreeInputsAmong(task, WithoutReducedNodes(graph, NodesBehind(graph, for_infinity)))};
}

}  // namespace landrace
