#include "task/roofline.h"

#include <algorithm>
#include <cmath>

#include "task/footprint.h"

namespace landrace {
namespace {

std::vector<Index> SubstituteAll(std::vector<Index> list, const std::vector<Index>& values) {
  for (Index& index : list) {
    index = index.Substitute([&](int id, const Index&) { return values[id]; });
  }
  return list;
}

// Carries the elements that the outputs need back through the graph, to the inputs.
class Demands {
 public:
  explicit Demands(const Task& task)
      : task_(task), graph_(task.graph), needed_(graph_.size()), varies_(graph_.size()) {
    for (size_t id = 0; id < graph_.size(); ++id) {
      varies_[id] = graph_[id].as<Input>() != nullptr;
      for (NodeId operand : graph_[id].operands) varies_[id] = varies_[id] || varies_[operand];
    }
    for (const TaskOutput& output : task.outputs) {
      needed_[output.node].Add(Index::Variable(0, output.type.elements()));
    }
    for (size_t id = graph_.size(); id-- > 0;) {
      if (!varies_[id]) continue;
      const TensorType& type = graph_[id].type;
      if (needed_[id].Count() == type.elements()) {
        PassBack(graph_[id], AxisVariables(type.shape), true);
        continue;
      }
      for (const Index& position : needed_[id].Positions()) {
        PassBack(graph_[id], Unflatten(position, type.shape), false);
      }
    }
  }

  int64_t Count(NodeId id) const { return needed_[id].Count(); }

 private:
  void Need(NodeId id, const std::vector<Index>& at, const std::vector<Index>& mask = {}) {
    if (varies_[id]) needed_[id].Add(Flatten(at, graph_[id].type.shape), mask);
  }

  void PassBack(const Node& node, std::vector<Index> at, bool whole) {
    if (const auto* view = node.as<View>()) return PassThroughView(node, *view, at, whole);
    const auto* map = node.as<Map>();
    if (map != nullptr && map->op == Op::kWhere && !varies_[node.operands[0]]) {
      return PassThroughFixedChoice(node, at);
    }
    for (NodeId operand : node.operands) {
      const Shape& shape = graph_[operand].type.shape;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (shape[axis] == node.type.shape[axis]) continue;
        at[axis] = Index::Variable(Footprint::kFirstFreeVariable + axis, shape[axis]);
      }
      Need(operand, at);
    }
  }

  // A choice by position reads only part of each side. That part is known for a concatenation; of
  // any other, nothing is counted.
  void PassThroughFixedChoice(const Node& node, const std::vector<Index>& at) {
    const Node& condition = graph_[node.operands[0]];
    const auto* view = condition.as<View>();
    if (view == nullptr || !view->gather_extents.empty() || view->fill != Scalar(int64_t{0}))
      return;
    const auto* inside = graph_[condition.operands[0]].as<Constant>();
    if (inside == nullptr || inside->value != Scalar(int64_t{1})) return;
    const std::vector<Index> mask = SubstituteAll(view->mask, at);
    Need(node.operands[1], at, mask);
    for (const Index& holds : mask) Need(node.operands[2], at, {-1 - holds});
  }

  void PassThroughView(const Node& node, const View& view, const std::vector<Index>& at,
                       bool whole) {
    std::vector<Index> values = at;
    const bool predictable = whole && view.gather_extents.size() == 1 && view.mask.empty();
    for (size_t k = 1; k < node.operands.size(); ++k) {
      Need(node.operands[k], at, view.mask.empty() ? view.mask : std::vector<Index>{-1});
      values.push_back(Index::Variable(Footprint::kFirstFreeVariable,
                                       predictable ? DistinctChoices(node, view) : 1));
    }
    Need(node.operands[0], SubstituteAll(view.index, values), SubstituteAll(view.mask, values));
  }

  // How many different entries a gather picks. For indices that are drawn evenly from an input's
  // range, as they are when a kernel is timed, it is a count that chance all but never undercuts.
  int64_t DistinctChoices(const Node& node, const View& view) const {
    const Node* source = &graph_[node.operands[1]];
    const auto* spread = source->as<View>();
    if (spread != nullptr) source = &graph_[source->operands[0]];
    if (source->as<Input>() == nullptr) return 1;
    const TaskInput& input = task_.inputs[source->as<Input>()->position];
    if (!input.range || input.special || input.data) return 1;
    const int64_t low = std::get<int64_t>(input.range->first);
    const int64_t high = std::get<int64_t>(input.range->second);
    if (low < 0 || high >= view.gather_extents[0] || low == high) return 1;
    if (spread != nullptr && !(spread->mask.empty() && spread->gather_extents.empty())) return 1;

    // Indices compete for the same entries along the axes that the view's own index ignores.
    std::vector<Index> at = AxisVariables(node.type.shape);
    for (const Index& index : view.index) {
      for (int axis : index.Variables()) {
        if (axis < std::ssize(at)) at[axis] = 0;
      }
    }
    Footprint drawn;
    drawn.Add(Flatten(spread != nullptr ? SubstituteAll(spread->index, at) : at, input.type.shape));
    const auto choices = static_cast<double>(high - low + 1);
    const double expected =
        -choices * std::expm1(static_cast<double>(drawn.Count()) * std::log1p(-1 / choices));
    return static_cast<int64_t>(std::max(1.0, expected - 3 * std::sqrt(expected)));
  }

  const Task& task_;
  const Graph& graph_;
  std::vector<Footprint> needed_;
  std::vector<bool> varies_;  // Whether the node depends on an input.
};

}  // namespace

Cost CompulsoryCost(const Task& task) {
  Cost cost;
  for (const TaskOutput& output : task.outputs) cost.written_bytes += output.type.bytes();
  if (!task.has_graph()) {
    for (const TaskInput& input : task.inputs) {
      if (!input.value) cost.read_bytes += input.type.bytes();
    }
    return cost;
  }
  const Demands demands(task);
  for (NodeId id = 0; id < std::ssize(task.graph); ++id) {
    const Node& node = task.graph[id];
    const auto* input = node.as<Input>();
    if (input != nullptr && !task.inputs[input->position].value) {
      cost.read_bytes += demands.Count(id) * ByteSize(node.type.dtype);
    } else if (node.as<Contract>() != nullptr) {
      const int64_t terms = task.graph[node.operands[0]].type.elements() / node.type.elements();
      cost.flops += 2 * static_cast<double>(terms * demands.Count(id));
    }
  }
  return cost;
}

double RooflineMs(const Cost& cost, const proto::Ceilings& ceilings) {
  const auto seconds = [](double work, double rate) { return rate > 0 ? work / rate : 0; };
  const double copy_rate = ceilings.copy_bytes_per_second();
  const int64_t balanced = 2 * std::min(cost.read_bytes, cost.written_bytes);
  const double memory = seconds(static_cast<double>(balanced), copy_rate) +
                        seconds(static_cast<double>(cost.bytes() - balanced),
                                std::max(copy_rate, ceilings.read_bytes_per_second()));
  return 1e3 * std::max(memory, seconds(cost.flops, ceilings.f32_flops_per_second()));
}

}  // namespace landrace
