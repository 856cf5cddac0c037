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

// Whether a sum of infinities is infinite or NaN hangs on its order, so they stop at reductions.
std::set<size_t> InputsBehind(const Task& task, std::set<NodeId> reached, bool through_reductions) {
  std::set<size_t> inputs;
  for (auto id = static_cast<NodeId>(task.graph.size()); id-- > 0;) {
    const Node& node = task.graph[id];
    if (!reached.contains(id) || !IsFloat(node.type.dtype)) continue;
    if (const auto* input = node.as<Input>()) {
      const TaskInput& declared = task.inputs[input->position];
      if (!declared.value && !declared.range && declared.data == nullptr)
        inputs.insert(input->position);
    }
    if (through_reductions || node.as<Map>() != nullptr || node.as<View>() != nullptr)
      reached.insert(node.operands.begin(), node.operands.end());
  }
  return inputs;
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
  return {InputsBehind(task, for_nan, true), InputsBehind(task, for_infinity, false)};
}

}  // namespace landrace
