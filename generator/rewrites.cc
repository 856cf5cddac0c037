#include "generator/rewrites.h"

#include <algorithm>
#include <map>
#include <set>

#include "generator/attention_match.h"
#include "generator/early_sums.h"
#include "generator/graph_edits.h"
#include "generator/graph_queries.h"
#include "generator/product_axes.h"
#include "task/scalar_ops.h"

namespace landrace {
namespace {

using front::GraphBuilder;

Scalar NeutralOf(Combiner combiner, DType dtype) {
  if (combiner == Combiner::kMin) return scalar::Highest(dtype);
  if (combiner == Combiner::kMax) return scalar::Lowest(dtype);
  return scalar::Cast(combiner == Combiner::kProduct ? 1.0 : 0.0, dtype);
}

// A scan that is then moved along its own axis, as an exclusive one is, equals the scan of the
// moved terms. Only that form has the shape of what follows, and so fuses with it.
GraphRule ShiftBeforeScan(const Graph& graph, NodeId id) {
  const auto* view = graph[id].as<View>();
  if (view == nullptr || !view->gather_extents.empty()) return nullptr;
  const Node& source = graph[graph[id].operands[0]];
  const auto* scan = source.as<Scan>();
  const Shape& shape = graph[id].type.shape;
  if (scan == nullptr || shape.size() != source.type.shape.size()) return nullptr;
  std::vector<Index> shifted = AxisVariables(shape);
  const int64_t shift = -view->index[scan->axis].constant();
  shifted[scan->axis] = shifted[scan->axis] - shift;
  if (shift <= 0 || view->index != shifted || view->mask != std::vector{shifted[scan->axis]})
    return nullptr;
  return [](GraphBuilder& builder, const Node& node) {
    const Node& scanned = builder[node.operands[0]];
    View moved = *node.as<View>();
    const Scalar fill =
        std::exchange(moved.fill, NeutralOf(scanned.as<Scan>()->combiner, node.type.dtype));
    const NodeId terms = builder.Add({moved, node.type, scanned.operands});
    const NodeId running = builder.Add({scanned.kind, node.type, {terms}});
    return builder.Add(
        {View{AxisVariables(node.type.shape), moved.mask, {}, fill}, node.type, {running}});
  };
}

// Whether a reduction's terms come from another reduction of as many.
bool FollowsItsLike(const Graph& graph, NodeId id) {
  std::set<NodeId> pending = {graph[id].operands[0]};
  while (!pending.empty()) {
    const NodeId earlier = pending.extract(*pending.rbegin()).value();
    if (FoldedExtent(graph, earlier) == FoldedExtent(graph, id)) return true;
    pending.insert(graph[earlier].operands.begin(), graph[earlier].operands.end());
  }
  return false;
}

// Down the columns of a matrix of odd width, each line starts at another alignment. A few lines
// joined end to end all start alike, and a second, small reduction takes them apart again.
GraphRule JoinOddLines(const Graph& graph, NodeId id, GeneReader& genes) {
  constexpr int64_t kFewestLines = 64;  // That stay, which bounds the extra traffic.
  constexpr int64_t kLargeTensor = int64_t{1} << 24;
  const auto* reduce = graph[id].as<Reduce>();
  if (reduce == nullptr || IsArgCombiner(reduce->combiner)) return nullptr;
  const Node& operand = graph[graph[id].operands[0]];
  const Shape& shape = operand.type.shape;
  const int64_t lines = FoldedExtent(graph, id);
  const int64_t width = ElementCount(Shape(shape.begin() + reduce->axes.back() + 1, shape.end()));
  const bool adjacent = reduce->axes.back() - reduce->axes.front() + 1 == std::ssize(reduce->axes);
  if (!adjacent || operand.as<View>() || width < 32 || width % 8 == 0) return nullptr;
  // A statistic that goes back to its columns is better fused with them, and a variance with its
  // mean.
  const auto large = [&](const Node& later) {
    return later.type.elements() >= operand.type.elements();
  };
  if (std::any_of(graph.begin() + id, graph.end(), large) || FollowsItsLike(graph, id))
    return nullptr;

  std::vector<int64_t> counts = {1};
  for (const int64_t count : {4, 8, 16, 32}) {
    if (lines % count == 0 && lines / count >= kFewestLines) counts.push_back(count);
  }
  const int64_t joined =
      genes.Number(NodeLabels(graph)[id] + ".join", counts,
                   operand.type.elements() >= kLargeTensor ? 16 : 1, Trait::kMemory);
  if (joined == 1) return nullptr;
  return [=](GraphBuilder& builder, const Node& node) {
    const int64_t outer = node.type.elements() / width;
    NodeId value = node.operands[0];
    for (const auto& [down, across] :
         {std::pair(lines / joined, joined * width), std::pair(joined, width)}) {
      value = builder.Add({Reduce{node.as<Reduce>()->combiner, {1}},
                           {node.type.dtype, {outer, 1, across}},
                           {AddReshape(builder, value, {outer, down, across})}});
    }
    return AddReshape(builder, value, node.type.shape);
  };
}

// Split-K: a product with few tiles and many terms becomes a batch of shorter ones, and their sum.
GraphRule SplitTerms(const Graph& graph, NodeId id, const Machine& machine, GeneReader& genes) {
  constexpr int64_t kFewestTerms = 256;
  constexpr int64_t kMostTerms = 16384;  // A longer f32 sum drifts past the tolerance.
  const std::optional<ProductAxes> axes = AxesForTiles(graph, id);
  if (!axes) return nullptr;
  const int64_t tiles = axes->batch.size() * CeilDiv(axes->sides[0].size(), 128) *
                        CeilDiv(axes->sides[1].size(), 128);
  const Shape folded = FoldedShape(graph, id);
  const auto longest = std::max_element(folded.begin(), folded.end());
  const int axis = FoldedAxes(graph[id])[longest - folded.begin()];
  const int64_t extent = *longest;
  const int64_t terms = axes->terms.size();
  const int64_t least = std::min(NextPowerOfTwo(CeilDiv(terms, kMostTerms)), extent);
  const int64_t most = std::min({extent, terms / kFewestTerms, 4 * machine.sm_count / tiles});
  const bool starved = 4 * tiles < machine.sm_count;
  const int64_t wanted =
      genes.Number(NodeLabels(graph)[id] + ".split_terms", PowersOfTwo(least, most),
                   starved ? machine.sm_count / tiles : 1, Trait::kCoordination);
  if (wanted == 1) return nullptr;
  // Whole parts of a tile keep the loads aligned.
  const int64_t unit = extent >= 64 * wanted ? 8 : 1;
  const int64_t length = CeilDiv(extent, wanted * unit) * unit;
  return [=](GraphBuilder& builder, const Node& node) {
    const int64_t pieces = CeilDiv(extent, length);
    Shape shape = builder[node.operands[0]].type.shape;
    shape[axis] = length;
    shape.insert(shape.begin(), pieces);
    std::vector<Index> index = AxisVariables(shape);
    index[axis + 1] = index[0] * length + index[axis + 1];
    index.erase(index.begin());
    Node partial = node;
    partial.name.clear();
    for (NodeId& operand : partial.operands) {
      operand = builder.Add(
          {View{index, {extent - 1 - index[axis]}, {}, 0.0}, {node.type.dtype, shape}, {operand}});
    }
    for (int& each : std::get<Contract>(partial.kind).axes) ++each;
    partial.type.shape.insert(partial.type.shape.begin(), pieces);
    TensorType total = partial.type;
    total.shape[0] = 1;
    const NodeId sum = builder.Add({Reduce{Combiner::kSum, {0}}, total, {builder.Add(partial)}});
    return AddReshape(builder, sum, node.type.shape);
  };
}

}  // namespace

std::optional<Task> RewriteGraph(const Task& task, const Machine& machine, GeneReader& genes) {
  std::optional<Task> summed = WithEarlySums(task, genes);
  const Graph& graph = summed ? summed->graph : task.graph;
  // A split would hide an attention, whose sums stay short without one.
  std::set<NodeId> attending;
  const std::vector<NodeUses> uses = TraceUses(graph);
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    if (const auto attention = FindAttention(summed ? *summed : task, uses, id, machine))
      attending.insert({id, attention->product});
  }
  std::map<NodeId, GraphRule> rules;
  for (NodeId id = 0; id < std::ssize(graph); ++id) {
    GraphRule rule = ShiftBeforeScan(graph, id);
    if (!rule && !machine.cpu) rule = JoinOddLines(graph, id, genes);
    if (!rule && machine.tiles && !attending.contains(id))
      rule = SplitTerms(graph, id, machine, genes);
    if (rule) rules[id] = std::move(rule);
  }
  if (rules.empty()) return summed;
  return WithRules(summed ? *summed : task, rules);
}

}  // namespace landrace
