#include "generator/graph_queries.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

namespace landrace {
namespace {

const Shape& SourceShape(const Graph& graph, NodeId id) {
  return graph[graph[id].operands[0]].type.shape;
}

bool CoversSource(const Graph& graph, NodeId id) {
  const auto* view = graph[id].as<View>();
  return view && view->mask.empty() && view->gather_extents.empty() &&
         graph[id].type.elements() == ElementCount(SourceShape(graph, id));
}

std::string_view KindLabel(const Node& node) {
  if (const auto* map = node.as<Map>()) return OpName(map->op);
  if (const auto* reduce = node.as<Reduce>()) return CombinerName(reduce->combiner);
  if (node.as<Scan>()) return "scan";
  return node.as<Contract>() ? "product" : "view";
}

}  // namespace

Shape FoldedShape(const Graph& graph, NodeId id) {
  Shape shape;
  for (int axis : FoldedAxes(graph[id])) shape.push_back(SourceShape(graph, id)[axis]);
  return shape;
}

int64_t FoldedExtent(const Graph& graph, NodeId id) { return ElementCount(FoldedShape(graph, id)); }

std::vector<Index> OperandIndex(const Graph& graph, NodeId id, std::vector<Index> kept,
                                const std::vector<Index>& along) {
  const std::vector<int> axes = FoldedAxes(graph[id]);
  for (size_t i = 0; i < axes.size(); ++i) kept[axes[i]] = along[i];
  return kept;
}

bool IsReshape(const Graph& graph, NodeId id) {
  const Shape& shape = graph[id].type.shape;
  return CoversSource(graph, id) && Flatten(graph[id].as<View>()->index, SourceShape(graph, id)) ==
                                        Flatten(AxisVariables(shape), shape);
}

bool IsRearrangement(const Graph& graph, NodeId id) {
  if (!CoversSource(graph, id)) return false;
  // The strides, in order of size, must be those of some row-major layout of the axes.
  const Index address = Flatten(graph[id].as<View>()->index, SourceShape(graph, id));
  std::vector<std::pair<int64_t, int64_t>> strides;
  for (const Index::Term& term : address.terms()) {
    if (term.kind != Index::Term::Kind::kVariable) return false;
    strides.emplace_back(std::abs(term.coefficient), term.max + 1);
  }
  std::sort(strides.begin(), strides.end());
  int64_t covered = 1;
  for (const auto& [stride, extent] : strides) {
    if (stride != covered) return false;
    covered *= extent;
  }
  return covered == graph[id].type.elements();
}

bool IsExpansion(const Graph& graph, NodeId id) {
  return graph[id].as<View>() && graph[id].type.elements() > ElementCount(SourceShape(graph, id));
}

std::vector<Index> ApplyView(const std::vector<Index>& expressions, const std::vector<Index>& at) {
  std::vector<Index> applied;
  applied.reserve(expressions.size());
  for (const Index& expression : expressions) {
    applied.push_back(expression.Substitute([&](int id, const Index&) { return at[id]; }));
  }
  return applied;
}

bool Mentions(const std::vector<Index>& indices, int variable) {
  return std::any_of(indices.begin(), indices.end(),
                     [&](const Index& index) { return index.Variables().contains(variable); });
}

std::vector<std::string> NodeLabels(const Graph& graph) {
  std::vector<std::string> labels(graph.size());
  std::set<std::string> taken = {"program"};  // It owns the genes of the whole program.
  // The last holder of a name keeps it, as that is the one which an output means.
  for (size_t id = graph.size(); id-- > 0;) {
    const Node& node = graph[id];
    std::string label = node.name.empty() ? fmt::format("{}{}", KindLabel(node), id) : node.name;
    while (!taken.insert(label).second) label += fmt::format("_{}", id);
    labels[id] = label;
  }
  return labels;
}

}  // namespace landrace
