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

bool IsTranscendental(const Node& node) {
  const auto* map = node.as<Map>();
  return map != nullptr && !IsMapOf(node, {Op::kSqrt, Op::kRsqrt}) &&
         (map->op <= Op::kErfc || map->op == Op::kPow || map->op == Op::kAtan2);
}

int64_t SummedTerms(const Graph& graph, const Node& node) {
  const auto* reduce = node.as<Reduce>();
  const bool sums =
      reduce != nullptr ? reduce->combiner == Combiner::kSum : node.as<Contract>() != nullptr;
  if (!sums || node.type.dtype != DType::kF32) return 0;
  return graph[node.operands[0]].type.elements() / node.type.elements();
}

}  // namespace

Sensitivity::Sensitivity(const Task& task) : graph_(task.graph) {
  for (const Node& node : graph_) {
    const auto* contract = node.as<Contract>();
    const int64_t terms = SummedTerms(graph_, node);
    Facts facts{.exact = !AddsError(node),
                .discrete = !AddsError(node),
                .after_tf32 = contract != nullptr && contract->allow_tf32,
                .after_transcendental = IsTranscendental(node),
                .longest_sum = terms,
                .longest_contraction = contract != nullptr ? terms : 0};
    for (NodeId operand : node.operands) {
      const Facts& before = facts_[operand];
      facts.exact &= before.exact;
      facts.discrete &= before.discrete;
      facts.after_tf32 |= before.after_tf32;
      facts.after_transcendental |= before.after_transcendental;
      facts.longest_sum = std::max(facts.longest_sum, before.longest_sum);
      facts.longest_contraction = std::max(facts.longest_contraction, before.longest_contraction);
    }
    facts.discrete |= !IsFloat(node.type.dtype) || RoundsToSteps(node);
    facts_.push_back(facts);
  }
  for (const TaskOutput& output : task.outputs) {
    const int64_t elements = output.type.elements();
    if (IsHalfWidth(output.type.dtype) &&
        (least_half_output_ == 0 || elements < least_half_output_))
      least_half_output_ = elements;
  }
  for (const Node& node : graph_) {
    if (IsMapOf(node, {Op::kDiv}) && graph_[node.operands[0]].as<Reduce>() != nullptr &&
        node.type.elements() < least_half_output_) {
      counts_.insert(node.operands[1]);
    }
  }
}

bool Sensitivity::may_be_halved(NodeId id) const {
  const Node& node = graph_[id];
  if (least_half_output_ == 0 || node.type.dtype != DType::kF32) return false;
  return node.as<Constant>() != nullptr ? !counts_.contains(id) : AddsError(node);
}

bool Sensitivity::may_use_reciprocal(NodeId id) const {
  const Node& node = graph_[id];
  return IsMapOf(node, {Op::kDiv}) && graph_[node.operands[1]].as<Constant>() != nullptr &&
         may_be_halved(node.operands[1]);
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

std::set<NodeId> Sensitivity::ComputedFactors(NodeId id) const {
  std::set<NodeId> needed = {id};
  std::set<NodeId> factors;
  for (; id >= 0; --id) {
    if (!needed.contains(id)) continue;
    const Node& node = graph_[id];
    needed.insert(node.operands.begin(), node.operands.end());
    const bool rounds = may_be_halved(id) && !node.operands.empty();
    const bool passes_on = !rounds && factors.erase(id) > 0 && node.type.dtype == DType::kF32;
    if (passes_on || node.as<Contract>() != nullptr)
      factors.insert(node.operands.begin(), node.operands.end());
  }
  return factors;
}

}  // namespace landrace
