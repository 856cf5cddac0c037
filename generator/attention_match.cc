#include "generator/attention_match.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "generator/graph_queries.h"
#include "generator/product_axes.h"

namespace landrace {
namespace {

// A node, and where in it a value is read.
struct Element {
  NodeId node = 0;
  std::vector<Index> at;

  bool operator==(const Element&) const = default;
};

class AttentionMatcher {
 public:
  // With `rounds`, weights that pass through 16 bits count as unchanged.
  AttentionMatcher(const Graph& graph, bool rounds) : graph_(graph), rounds_(rounds) {}

  std::optional<Attention> Match(NodeId product, int side) {
    const NodeId factor = graph_[product].operands[side];
    const Shape& shape = graph_[factor].type.shape;
    const std::vector<int>& axes = graph_[product].as<Contract>()->axes;
    if (axes.size() != 1) return std::nullopt;
    key_ = Index::Variable(axes[0], shape[axes[0]]);

    Element weight = Unrounded(Resolved({factor, AxisVariables(shape)}));
    std::optional<Element> empty;
    if (Is(weight, Op::kWhere) && IsConstant(Operand(weight, 1), 0)) {
      empty = Operand(weight, 0);
      weight = Unrounded(Operand(weight, 2));
    }
    if (!Is(weight, Op::kDiv)) return std::nullopt;
    const Element power = Operand(weight, 0);
    if (!Is(power, Op::kExp) || !Reduces(Operand(weight, 1), Combiner::kSum, power))
      return std::nullopt;
    const Element shifted = Operand(power, 0);
    if (!Is(shifted, Op::kSub)) return std::nullopt;
    const Element score = Operand(shifted, 0);
    const Element peak = Operand(shifted, 1);
    if (!Reduces(peak, Combiner::kMax, score)) return std::nullopt;
    if (empty && !(Is(*empty, Op::kEqual) && Operand(*empty, 0) == peak &&
                   IsConstant(Operand(*empty, 1), -INFINITY))) {
      return std::nullopt;
    }
    return Attention{
        .side = side, .scores = score.node, .index = score.at, .zero_if_empty = empty.has_value()};
  }

 private:
  // Beneath the views that read everywhere.
  Element Resolved(Element element) const {
    for (;; element.node = graph_[element.node].operands[0]) {
      const auto* view = graph_[element.node].as<View>();
      if (view == nullptr || !view->mask.empty() || !view->gather_extents.empty()) return element;
      element.at = ApplyView(view->index, element.at);
    }
  }

  // The rounding of scores is part of them, but that of the weights is left to the tensor cores.
  Element Unrounded(Element weight) const {
    while (rounds_ && Is(weight, Op::kCast) && IsFloat(graph_[weight.node].type.dtype))
      weight = Operand(weight, 0);
    return weight;
  }

  bool Is(const Element& element, Op op) const {
    const auto* map = graph_[element.node].as<Map>();
    return map != nullptr && map->op == op;
  }

  bool IsConstant(const Element& element, double number) const {
    const auto* constant = graph_[element.node].as<Constant>();
    return constant != nullptr && ScalarAs<double>(constant->value) == number;
  }

  Element Operand(const Element& element, size_t number) const {
    return Resolved({graph_[element.node].operands[number], element.at});
  }

  // Whether `total` combines `term` over all keys.
  bool Reduces(Element total, Combiner combiner, const Element& term) const {
    const auto* reduce = graph_[total.node].as<Reduce>();
    if (reduce == nullptr || reduce->combiner != combiner || reduce->axes.size() != 1 ||
        FoldedExtent(graph_, total.node) != key_.max() + 1 ||
        Mentions(total.at, key_.terms()[0].variable)) {
      return false;
    }
    total.at[reduce->axes[0]] = key_;
    return Operand(total, 0) == term;
  }

  const Graph& graph_;
  bool rounds_;
  Index key_;
};

// The one product that a node is pointwise in. No reduction on the way may need it too, as that
// would have it stored.
std::optional<NodeId> SoleProductBelow(const Graph& graph, NodeId top) {
  std::optional<NodeId> found;
  std::set<NodeId> folded;
  for (std::set<NodeId> pending = {top}; !pending.empty();) {
    const NodeId id = pending.extract(*pending.rbegin()).value();
    if (graph[id].as<Contract>() && std::exchange(found, id)) return std::nullopt;
    (FoldedAxes(graph[id]).empty() ? pending : folded)
        .insert(graph[id].operands.begin(), graph[id].operands.end());
  }
  while (found && !folded.empty()) {
    const NodeId id = folded.extract(*folded.rbegin()).value();
    if (id == *found) return std::nullopt;
    folded.insert(graph[id].operands.begin(), graph[id].operands.end());
  }
  return found;
}

// Whether all that follows from `first` ends in that operand of `last`.
bool EndsIn(const Task& task, const std::vector<NodeUses>& uses, NodeId first, NodeId last,
            int side) {
  std::set<NodeId> reached;
  for (std::set<NodeId> pending = {first}; !pending.empty();) {
    const NodeId id = pending.extract(pending.begin()).value();
    if (id == last) continue;
    reached.insert(id);
    pending.insert(uses[id].users.begin(), uses[id].users.end());
  }
  return !reached.contains(task.graph[last].operands[1 - side]) &&
         std::none_of(task.outputs.begin(), task.outputs.end(),
                      [&](const TaskOutput& output) { return reached.contains(output.node); });
}

}  // namespace

std::optional<Attention> FindAttention(const Task& task, const std::vector<NodeUses>& uses,
                                       NodeId product, const Machine& machine) {
  const Graph& graph = task.graph;
  if (!machine.attends || !AxesForTiles(graph, product)) return std::nullopt;
  AttentionMatcher matcher(graph, PrecisionOfFactors(task, product) != DType::kF32);
  for (int side = 0; side < 2; ++side) {
    std::optional<Attention> attention = matcher.Match(product, side);
    const std::optional<NodeId> first =
        attention ? SoleProductBelow(graph, attention->scores) : std::nullopt;
    if (!first || !AxesForTiles(graph, *first) || !EndsIn(task, uses, *first, product, side))
      continue;
    attention->product = *first;
    return attention;
  }
  return std::nullopt;
}

}  // namespace landrace
