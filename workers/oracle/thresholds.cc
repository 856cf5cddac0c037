#include "workers/oracle/thresholds.h"

#include <algorithm>
#include <cmath>

#include "task/interpreter.h"

namespace landrace {
namespace {

// The node whose values these are, but for their place, sign and type.
const Node& ComparedSource(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto* map = node.as<Map>();
  const bool passes =
      map != nullptr ? map->op == Op::kCast || map->op == Op::kAbs : node.as<View>() != nullptr;
  return passes ? ComparedSource(graph, node.operands[0]) : node;
}

// Whether the input can hold the value exactly, and "ties" does not give it already.
bool IsWorthHitting(const TaskInput& input, double value) {
  const bool real = IsFloat(input.type.dtype);
  if (!(std::abs(value) < 1e4) ||
      value != (real ? RoundTo(input.type.dtype, value) : std::rint(value))) {
    return false;
  }
  if (input.range && (value < ScalarAs<double>(input.range->first) ||
                      value > ScalarAs<double>(input.range->second))) {
    return false;
  }
  if (!real) return input.type.dtype != DType::kBool && (input.range || std::abs(value) > 3);
  return std::abs(value) > 1.5 || 2 * value != std::rint(2 * value);
}

std::optional<Threshold> ThresholdOf(const Task& task, NodeId compared, NodeId limit) {
  const auto* tensor = ComparedSource(task.graph, compared).as<Input>();
  if (tensor == nullptr) return std::nullopt;
  const TaskInput& input = task.inputs[tensor->position];
  if (input.value || input.data != nullptr) return std::nullopt;
  Threshold threshold{.input = static_cast<size_t>(tensor->position)};
  const Node& source = ComparedSource(task.graph, limit);
  if (const auto* constant = source.as<Constant>()) {
    threshold.constant = constant->value;
    if (IsWorthHitting(input, ScalarAs<double>(constant->value))) return threshold;
  } else if (const auto* scalar = source.as<Input>()) {
    threshold.scalar_input = scalar->position;
    if (task.inputs[scalar->position].value && source.type.dtype == input.type.dtype &&
        input.type.dtype != DType::kBool) {
      return threshold;
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Threshold> FindThresholds(const Task& task) {
  std::vector<Threshold> found;
  for (const Node& node : task.graph) {
    const auto* map = node.as<Map>();
    if (map == nullptr || map->op < Op::kLess || map->op > Op::kNotEqual) continue;
    for (size_t side = 0; side < 2; ++side) {
      const auto threshold = ThresholdOf(task, node.operands[side], node.operands[1 - side]);
      if (threshold && std::count(found.begin(), found.end(), *threshold) == 0)
        found.push_back(*threshold);
    }
  }
  return found;
}

}  // namespace landrace
