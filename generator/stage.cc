#include "generator/stage.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "generator/graph_queries.h"

namespace landrace {
namespace {

// The last reduction across threads that the targets compute themselves. It gives the frame.
std::optional<NodeId> FindAnchor(const Graph& graph, const Boundaries& boundaries,
                                 const std::set<NodeId>& targets) {
  std::set<NodeId> pending = targets;
  while (!pending.empty()) {
    const NodeId id = pending.extract(*pending.rbegin()).value();
    if (boundaries.stored.contains(id) && !targets.contains(id)) continue;
    // A square product has the shape of a norm before it, but would lose its tiles in that frame.
    if (boundaries.tiled.contains(id)) continue;
    if (FoldedExtent(graph, id) > 1 && !boundaries.serial.contains(id)) return id;
    pending.insert(graph[id].operands.begin(), graph[id].operands.end());
  }
  return std::nullopt;
}

// Looks through reshapes for the shape with the most axes, where windows and transposes show.
Shape FinestShape(const Graph& graph, const Boundaries& boundaries, NodeId target) {
  Shape finest;
  std::set<NodeId> pending = {target};
  while (!pending.empty()) {
    const NodeId id = pending.extract(*pending.rbegin()).value();
    if (boundaries.growing.contains(id) != boundaries.growing.contains(target)) continue;
    Shape shape = graph[id].type.shape;
    std::erase(shape, 1);
    if (shape.size() > finest.size()) finest = shape;
    if (graph[id].as<Map>() || IsReshape(graph, id)) {
      pending.insert(graph[id].operands.begin(), graph[id].operands.end());
    }
  }
  return finest;
}

// The one-to-one maps from the frame to a flat position that occur at or below a node. An output
// of the frame's size is usually laid out as one of them.
void CollectLayouts(const Graph& graph, NodeId id, const std::vector<Index>& index,
                    std::set<NodeId>& seen, std::vector<Index>& layouts) {
  if (!seen.insert(id).second) return;
  const Node& node = graph[id];
  const Index position = Flatten(index, node.type.shape);
  if (std::find(layouts.begin(), layouts.end(), position) == layouts.end()) {
    layouts.push_back(position);
  }
  if (node.as<Map>() || node.as<Scan>()) {
    for (NodeId operand : node.operands) CollectLayouts(graph, operand, index, seen, layouts);
  } else if (IsReshape(graph, id) || IsRearrangement(graph, id)) {
    CollectLayouts(graph, node.operands[0], ApplyView(node.as<View>()->index, index), seen,
                   layouts);
  }
}

void Finish(const Lowering& lowering, StageAttempt& attempt) {
  attempt.stage.program = lowering.program();
  attempt.unfusable.insert(lowering.unfusable().begin(), lowering.unfusable().end());
}

StageAttempt BuildMapStage(const Task& task, const Boundaries& boundaries,
                           const std::set<NodeId>& targets) {
  StageAttempt attempt;
  Stage& stage = attempt.stage;
  stage.shape = FinestShape(task.graph, boundaries, *targets.rbegin());
  stage.frame.columns = ElementCount(stage.shape);
  const Index position = Flatten(AxisVariables(stage.shape, kFirstAxisVariable), stage.shape);
  Lowering lowering(task, boundaries, targets, stage.frame);
  for (NodeId target : targets) {
    const TensorType& type = task.graph[target].type;
    if (type.elements() != stage.frame.columns) return {.fits = false};
    stage.stores.push_back(
        {target, lowering.Lower(target, Unflatten(position, type.shape)), position});
  }
  Finish(lowering, attempt);
  return attempt;
}

// Later nodes are worse to give up than earlier ones, as more of the stage goes with them.
bool FusesMore(const Lowering& a, const Lowering& b) {
  return std::lexicographical_compare(a.unfusable().rbegin(), a.unfusable().rend(),
                                      b.unfusable().rbegin(), b.unfusable().rend());
}

StageAttempt BuildFoldStage(const Task& task, const Boundaries& boundaries,
                            const std::set<NodeId>& targets, NodeId anchor) {
  const Graph& graph = task.graph;
  const NodeId operand = graph[anchor].operands[0];
  const Shape& full = graph[operand].type.shape;
  Shape kept = full;
  for (int axis : FoldedAxes(graph[anchor])) kept[axis] = 1;

  StageAttempt attempt;
  Stage& stage = attempt.stage;
  stage.frame = {ElementCount(kept), FoldedExtent(graph, anchor), true};
  const Index row = Index::Variable(kRowVariable, stage.frame.rows);
  const Index column = Index::Variable(kColumnVariable, stage.frame.columns);
  const std::vector<Index> element = OperandIndex(graph, anchor, Unflatten(row, kept),
                                                  Unflatten(column, FoldedShape(graph, anchor)));
  std::set<NodeId> seen;
  // At its largest, a slice of a fixed table is all of it, but the table's layout is not the
  // frame's.
  for (NodeId id = 0; boundaries.growing.contains(anchor) && id < anchor; ++id) {
    if (!boundaries.growing.contains(id)) seen.insert(id);
  }
  std::vector<Index> layouts;
  CollectLayouts(graph, operand, element, seen, layouts);

  Lowering lowering(task, boundaries, targets, stage.frame);
  for (NodeId target : targets) {
    const TensorType& type = graph[target].type;
    if (type.elements() == stage.frame.rows) {
      stage.stores.push_back(
          {target, lowering.Lower(target, Unflatten(row, type.shape)), row, true});
      continue;
    }
    if (type.elements() != ElementCount(full)) return {.fits = false, .unfusable = {anchor}};
    const Lowering before = lowering;
    for (const Index& position : layouts) {
      const bool first = &position == &layouts.front();
      Lowering trial = before;
      const ValueId value = trial.Lower(
          target, first && type.shape == full ? element : Unflatten(position, type.shape));
      if (first) stage.stores.emplace_back();
      if (first || FusesMore(trial, lowering)) {
        lowering = std::move(trial);
        stage.stores.back() = {target, value, position};
      }
    }
  }
  Finish(lowering, attempt);
  // A target that does not suit the frame needs another, which it gets once the anchor is stored.
  if (Intersect(attempt.unfusable, targets)) attempt.unfusable = {anchor};
  return attempt;
}

}  // namespace

std::vector<ValueId> Stage::roots() const {
  std::vector<ValueId> values;
  values.reserve(stores.size());
  for (const StageStore& store : stores) values.push_back(store.value);
  return values;
}

bool Stage::writes_elements() const {
  return std::any_of(stores.begin(), stores.end(),
                     [](const auto& store) { return !store.per_row; });
}

bool Stage::sweeps() const {
  return std::any_of(stores.begin(), stores.end(),
                     [](const auto& store) { return store.sweep > 0; });
}

std::set<NodeId> Stage::LoadedNodes() const {
  std::set<NodeId> nodes;
  for (ValueId id : program.Reachable(roots())) {
    if (program[id].kind == Value::Kind::kLoad) nodes.insert(program[id].node);
  }
  return nodes;
}

Stage Stage::Substituted(const std::map<int, Index>& replacements, const VariableSet& row_variables,
                         const std::function<void(Program&, Value&)>& adjust) const {
  Stage result{label, frame, shape, Program(row_variables), stores};
  Substitution substitute(program, result.program, replacements, [&](Value& value) {
    if (adjust) adjust(result.program, value);
  });
  for (StageStore& store : result.stores) {
    store.value = substitute(store.value);
    store.address = substitute(store.address);
  }
  return result;
}

StageAttempt BuildStage(const Task& task, const Boundaries& boundaries,
                        const std::set<NodeId>& targets) {
  const std::optional<NodeId> anchor = FindAnchor(task.graph, boundaries, targets);
  const bool grows = boundaries.growing.contains(anchor.value_or(*targets.begin()));
  for (NodeId target : targets) {
    if (boundaries.growing.contains(target) == grows) continue;
    return {.fits = false, .unfusable = anchor ? std::set{*anchor} : std::set<NodeId>()};
  }
  StageAttempt attempt = anchor ? BuildFoldStage(task, boundaries, targets, *anchor)
                                : BuildMapStage(task, boundaries, targets);
  attempt.stage.frame.grows = grows;
  return attempt;
}

}  // namespace landrace
