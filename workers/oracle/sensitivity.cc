#include "workers/oracle/sensitivity.h"

#include <algorithm>

#include "task/interpreter.h"

namespace landrace {
namespace {

bool IsMapOf(const Node& node, std::initializer_list<Op> ops) {
  const auto* map = node.as<Map>();
  return map != nullptr && std::find(ops.begin(), ops.end(), map->op) != ops.end();
}

bool RoundsToSteps(const Node& node) {
  return IsMapOf(node, {Op::kFloor, Op::kCeil, Op::kTrunc, Op::kRound}) ||
         (IsMapOf(node, {Op::kCast}) &&
          (IsHalfWidth(node.type.dtype) || !IsFloat(node.type.dtype)));
}

bool AddsError(const Node& node) {
  if (!IsFloat(node.type.dtype)) return false;
  if (const auto* constant = node.as<Constant>()) {
    const double value = std::get<double>(constant->value);
    return RoundTo(node.type.dtype, value) != value;
  }
  if (const auto* reduce = node.as<Reduce>()) return reduce->combiner <= Combiner::kProduct;
  if (const auto* scan = node.as<Scan>()) return scan->combiner <= Combiner::kProduct;
  if (node.as<Map>() == nullptr) return node.as<Contract>() != nullptr;
  return !RoundsToSteps(node) &&
         !IsMapOf(node, {Op::kNeg, Op::kAbs, Op::kMin, Op::kMax, Op::kWhere, Op::kCast});
}

}  // namespace

Sensitivity::Sensitivity(const Graph& graph) : graph_(graph) {
  for (const Node& node : graph) {
    const auto* contract = node.as<Contract>();
    Facts facts{.exact = !AddsError(node),
                .discrete = !AddsError(node),
                .after_tf32 = contract != nullptr && contract->allow_tf32};
    for (NodeId operand : node.operands) {
      facts.exact &= facts_[operand].exact;
      facts.discrete &= facts_[operand].discrete;
      facts.after_tf32 |= facts_[operand].after_tf32;
    }
    facts.discrete |= !IsFloat(node.type.dtype) || RoundsToSteps(node);
    facts_.push_back(facts);
  }
}

bool Sensitivity::single_rounding(NodeId id) const {
  const Node& node = graph_[id];
  return IsMapOf(node, {Op::kAdd, Op::kSub, Op::kMul}) && discrete(node.operands[0]) &&
         discrete(node.operands[1]);
}

bool Sensitivity::jumps(NodeId id) const {
  const Node& node = graph_[id];
  const bool steps = RoundsToSteps(node) || IsMapOf(node, {Op::kLess, Op::kLessEqual, Op::kEqual,
                                                           Op::kNotEqual, Op::kFmod});
  return steps && std::any_of(node.operands.begin(), node.operands.end(),
                              [&](NodeId operand) { return !discrete(operand); });
}

bool Sensitivity::any_jumps() const {
  for (NodeId id = 0; id < std::ssize(graph_); ++id) {
    if (jumps(id)) return true;
  }
  return false;
}

std::optional<NodeId> Sensitivity::ComputedChoice(NodeId id) const {
  const Node& node = graph_[id];
  if (node.operands.size() != 1 || node.type.dtype == DType::kBool || IsFloat(node.type.dtype)) {
    return std::nullopt;
  }
  const NodeId source = node.operands[0];
  const TensorType& from = graph_[source].type;
  if (const auto* reduce = node.as<Reduce>()) {
    const bool chooses = IsArgCombiner(reduce->combiner) && IsFloat(from.dtype);
    return chooses && !exact(source) ? std::optional(id) : std::nullopt;
  }
  const auto* view = node.as<View>();
  const bool reshapes =
      view != nullptr && view->mask.empty() &&
      Flatten(view->index, from.shape) == Flatten(AxisVariables(node.type.shape), node.type.shape);
  return reshapes || IsMapOf(node, {Op::kCast}) ? ComputedChoice(source) : std::nullopt;
}

}  // namespace landrace
