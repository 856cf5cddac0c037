#include "generator/lowering.h"

#include <algorithm>
#include <utility>

#include "generator/graph_queries.h"

namespace landrace {
namespace {

using Kind = Value::Kind;

// A chain of stencils would inline its first link exponentially often.
constexpr int kMostInstances = 32;

Combiner CombinerOf(const Node& node) {
  if (const auto* reduce = node.as<Reduce>()) return reduce->combiner;
  if (const auto* scan = node.as<Scan>()) return scan->combiner;
  return Combiner::kSum;
}

bool VariesAlong(const Node& node, int axis) {
  const auto* view = node.as<View>();
  return view == nullptr || !view->gather_extents.empty() || Mentions(view->index, axis) ||
         Mentions(view->mask, axis);
}

bool HasSummedFactor(const Graph& graph, const Node& product) {
  return std::any_of(product.operands.begin(), product.operands.end(), [&](NodeId id) {
    while (graph[id].as<View>()) id = graph[id].operands[0];
    return graph[id].as<Reduce>() && CombinerOf(graph[id]) == Combiner::kSum;
  });
}

}  // namespace

ValueId Lowering::Lower(NodeId id, const Indices& index, const Indices& mask) {
  const std::tuple key(id, index, mask);
  if (const auto found = lowered_.find(key); found != lowered_.end()) return found->second;
  const bool loaded = boundaries_->stored.contains(id) && !own_->contains(id);
  const ValueId value = loaded ? Load(id, index, mask) : Compute(id, index, mask);
  if (program_[value].kind != Kind::kLoad) program_.Name(value, task_->graph[id].name);
  return lowered_[key] = value;
}

ValueId Lowering::Compute(NodeId id, const Indices& index, const Indices& mask) {
  const Node& node = task_->graph[id];
  const DType type = ComputeType(node.type.dtype);
  if (const auto* input = node.as<Input>()) {
    if (!task_->inputs[input->position].value) return Load(id, index, mask);
    return program_.Add({.kind = Kind::kScalarInput, .type = type, .node = id});
  }
  if (const auto* constant = node.as<Constant>()) return program_.Constant(type, constant->value);
  if (node.as<Iota>()) return program_.Add({.kind = Kind::kIndex, .type = type, .index = index[0]});
  if (node.as<View>()) return LowerView(id, index, mask);
  if (++instances_[id] > kMostInstances) return Refuse(id, index, mask);
  if (node.as<Map>()) return LowerMap(id, index, mask);
  if (FoldedExtent(task_->graph, id) == 1) {
    return IsArgCombiner(CombinerOf(node)) ? program_.Constant(type, int64_t{0})
                                           : LowerTerm(id, index, mask);
  }
  return boundaries_->serial.contains(id) ? LowerLoop(id, index, mask)
                                          : LowerAlongRow(id, index, mask);
}

ValueId Lowering::Load(NodeId id, const Indices& index, const Indices& mask) {
  const TensorType& type = task_->graph[id].type;
  return program_.Add({.kind = Kind::kLoad,
                       .type = ComputeType(type.dtype),
                       .node = id,
                       .index = Flatten(index, type.shape),
                       .mask = mask});
}

ValueId Lowering::Refuse(NodeId id, const Indices& index, const Indices& mask) {
  unfusable_.insert(id);
  return Load(id, index, mask);
}

ValueId Lowering::LowerMap(NodeId id, const Indices& index, const Indices& mask) {
  const Node& node = task_->graph[id];
  std::vector<ValueId> operands;
  for (NodeId operand : node.operands) operands.push_back(Lower(operand, index, mask));
  const Op op = node.as<Map>()->op;
  if (op != Op::kCast) return program_.Operation(op, node.type.dtype, std::move(operands));
  if (program_[operands[0]].type == node.type.dtype) return operands[0];
  return program_.Add({.kind = Kind::kOperation,
                       .type = ComputeType(node.type.dtype),
                       .operands = std::move(operands),
                       .op = op,
                       .rounding = node.type.dtype});
}

ValueId Lowering::LowerView(NodeId id, const Indices& index, const Indices& mask) {
  const Node& node = task_->graph[id];
  const View& view = *node.as<View>();
  Indices at = index;
  std::vector<ValueId> conditions;
  for (size_t k = 0; k < view.gather_extents.size(); ++k) {
    const int64_t extent = view.gather_extents[k];
    const ValueId wanted = Lower(node.operands[k + 1], index, mask);
    const ValueId position = program_.Add({.kind = Kind::kPosition,
                                           .type = program_[wanted].type,
                                           .operands = {wanted},
                                           .extent = extent});
    conditions.push_back(program_.Operation(Op::kEqual, DType::kBool, {wanted, position}));
    at.push_back(Index::Variable(kFirstDataVariable + position, extent));
  }
  Indices inner_mask = ApplyView(view.mask, at);
  conditions.push_back(
      program_.Add({.kind = Kind::kCondition, .type = DType::kBool, .mask = inner_mask}));
  inner_mask.insert(inner_mask.end(), mask.begin(), mask.end());

  ValueId value = Lower(node.operands[0], ApplyView(view.index, at), SimplifyMask(inner_mask));
  const DType type = program_[value].type;
  for (ValueId condition : conditions) {
    value = program_.Operation(Op::kWhere, type,
                               {condition, value, program_.Constant(type, view.fill)});
  }
  return value;
}

// What a reduction combines, at an index into its operand.
ValueId Lowering::LowerTerm(NodeId id, const Indices& index, const Indices& mask) {
  const Node& node = task_->graph[id];
  const ValueId first = Lower(node.operands[0], index, mask);
  if (!node.as<Contract>()) return first;
  return program_.Operation(Op::kMul, program_[first].type,
                            {first, Lower(node.operands[1], index, mask)});
}

// A tile is computed whole, and a mask such as a triangle's would tie its rows to its columns. So a
// factor is masked only if it would otherwise be read out of range.
ValueId Lowering::LowerTiledTerm(NodeId id, const Indices& index, const Indices& mask) {
  std::vector<ValueId> factors;
  for (NodeId operand : task_->graph[id].operands) {
    const Node& factor = task_->graph[operand];
    Indices at = index;
    bool inside = true;
    for (int axis = 0; axis < std::ssize(at); ++axis) {
      if (!VariesAlong(factor, axis)) at[axis] = 0;
      inside = inside && at[axis].min() >= 0 && at[axis].max() < factor.type.shape[axis];
    }
    factors.push_back(Lower(operand, at, inside ? Indices() : mask));
  }
  return program_.Operation(Op::kMul, program_[factors[0]].type, factors);
}

ValueId Lowering::LowerAttendedTerm(NodeId id, const Indices& index, const Indices& mask) {
  const Attention& attention = boundaries_->attended.at(id);
  scoring_.insert(attention.product);
  const ValueId score = Lower(attention.scores, ApplyView(attention.index, index), mask);
  const ValueId value = Lower(task_->graph[id].operands[1 - attention.side], index, mask);
  return program_.Operation(Op::kMul, program_[value].type, {score, value});
}

ValueId Lowering::LowerLoop(NodeId id, const Indices& index, const Indices& mask) {
  const Node& node = task_->graph[id];
  // A loop is fused only where that does not repeat it.
  if (frame_.rows * frame_.columns > node.type.elements() / enclosing_trips_ &&
      !scoring_.contains(id)) {
    return Refuse(id, index, mask);
  }
  const Shape shape = FoldedShape(task_->graph, id);
  const auto [place, added] = first_loop_variable_.try_emplace(id, next_loop_variable_);
  if (added) next_loop_variable_ += static_cast<int>(shape.size());

  Value loop{.kind = Kind::kLoop, .type = node.type.dtype, .combiner = CombinerOf(node)};
  if (const auto tiled = boundaries_->tiled.find(id); tiled != boundaries_->tiled.end()) {
    loop.tiled = true;
    loop.node = id;
    loop.rounding = tiled->second;
    loop.summed_factor = HasSummedFactor(task_->graph, node);
  }
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] > 1) loop.loops.emplace_back(place->second + i, shape[i]);
  }
  const Indices along = AxisVariables(shape, place->second);
  loop.index = Flatten(along, shape);  // What an arg-reduction answers with.
  enclosing_trips_ *= loop.trips();
  const Indices term = OperandIndex(task_->graph, id, index, along);
  if (const auto attention = boundaries_->attended.find(id);
      attention != boundaries_->attended.end()) {
    loop.weights =
        attention->second.zero_if_empty ? Value::Weights::kSoftmaxOrZero : Value::Weights::kSoftmax;
    loop.operands = {LowerAttendedTerm(id, term, mask)};
  } else {
    loop.operands = {loop.tiled ? LowerTiledTerm(id, term, mask) : LowerTerm(id, term, mask)};
  }
  enclosing_trips_ /= loop.trips();
  return program_.Add(std::move(loop));
}

ValueId Lowering::LowerAlongRow(NodeId id, const Indices& index, const Indices& mask) {
  const Node& node = task_->graph[id];
  const Index column = Index::Variable(kColumnVariable, frame_.columns);
  const auto* scan = node.as<Scan>();
  bool fits = frame_.folds && FoldedExtent(task_->graph, id) == frame_.columns;
  for (int axis = 0; fits && axis < std::ssize(index); ++axis) {
    VariableSet variables = program_.VariablesOf(index[axis]);
    variables.erase(kRowVariable);
    // Every row runs the fold, masked or not, so its index must always be in range.
    fits = scan && axis == scan->axis ? index[axis] == column
                                      : variables.empty() && index[axis].min() >= 0 &&
                                            index[axis].max() < node.type.shape[axis];
  }
  if (!fits) return Refuse(id, index, mask);

  const Indices along = Unflatten(column, FoldedShape(task_->graph, id));
  const int64_t trips = std::exchange(enclosing_trips_, 1);
  const ValueId term = LowerTerm(id, OperandIndex(task_->graph, id, index, along), {});
  enclosing_trips_ = trips;
  return program_.Add({.kind = scan ? Kind::kScan : Kind::kFold,
                       .type = node.type.dtype,
                       .operands = {term},
                       .combiner = CombinerOf(node)});
}

}  // namespace landrace
