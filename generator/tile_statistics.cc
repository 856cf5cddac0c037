#include "generator/tile_statistics.h"

#include <algorithm>

namespace landrace {
namespace {

using Kind = Value::Kind;

constexpr int64_t kFields =
    4;  // The count, the mean, the squared deviations, and one to align them.

// What a stage's folds take of one tensor.
struct Moments {
  Index address;
  bool spread = false;
};

// For a sum of (v - pivot)^2, the subtraction.
const Value* DeviationIn(const Program& program, const Value& fold) {
  const Value& term = program[fold.operands[0]];
  if (!term.is(Op::kMul) || term.operands[0] != term.operands[1]) return nullptr;
  const Value& difference = program[term.operands[0]];
  return difference.is(Op::kSub) &&
                 !program[difference.operands[1]].variables.contains(kColumnVariable)
             ? &difference
             : nullptr;
}

std::optional<Moments> MomentsOf(NodeId node, const Stage& stage) {
  if (!stage.frame.folds || stage.writes_elements()) return std::nullopt;
  std::optional<Moments> moments;
  for (ValueId id : stage.program.Reachable(stage.roots())) {
    const Value& value = stage.program[id];
    if (value.kind == Kind::kLoad && value.node == node) {
      if (moments || !value.mask.empty() || IsGathered(value.index, {})) return std::nullopt;
      moments = {value.index};
    }
    if (value.kind != Kind::kFold) continue;
    const Value* deviation = DeviationIn(stage.program, value);
    const Value& term = stage.program[deviation ? deviation->operands[0] : value.operands[0]];
    if (value.combiner != Combiner::kSum || value.type != DType::kF32 || term.kind != Kind::kLoad ||
        term.node != node)
      return std::nullopt;
    moments->spread |= deviation != nullptr;
  }
  return moments;
}

// The results' first axes make planes, of which a box's row touches one. The others tell it apart
// from the plane's other rows.
struct Planes {
  int64_t count = 1;
  Index plane;  // By the variables of the plan's axes.
  AxisGroup slots;
};

std::optional<Planes> PlanesOver(size_t axes, const Stage& product, const HaloPlan& plan) {
  const Shape shape(product.shape.begin(), product.shape.begin() + static_cast<ptrdiff_t>(axes));
  Planes planes{
      ElementCount(shape),
      Replace(Flatten(AxisVariables(shape, kFirstAxisVariable), shape), plan.axes.replacements)};
  const VariableSet used = planes.plane.Variables();
  int64_t places = 1;
  for (const AxisGroup* group : {&plan.axes.batch, &plan.boxes, &plan.axes.sides[1]}) {
    for (size_t i = 0; i < group->variables.size(); ++i) {
      if (used.contains(group->variables[i])) {
        places *= group->extents[i];
      } else {
        planes.slots.Add(group->variables[i], group->extents[i]);
      }
    }
  }
  const bool within = std::any_of(used.begin(), used.end(), [&](int variable) {
    return std::ranges::count(plan.axes.sides[0].variables, variable) >
           std::ranges::count(plan.boxes.variables, variable);
  });
  if (within || places != planes.count || planes.plane.min() < 0 || planes.plane.max() >= places ||
      planes.slots.size() == 1)
    return std::nullopt;
  return planes;
}

// Which plane is number kColumnVariable of those that make up the fold's row.
std::optional<Index> PlaneOfRow(const Index& address, int64_t columns, int64_t size) {
  if (columns % size != 0) return std::nullopt;
  const Index element = Index::Variable(kElementVariable, size);
  const Index start =
      Replace(address, {{kColumnVariable,
                         Index::Variable(kColumnVariable, columns / size) * size + element}}) -
      element;
  if (start.Variables().contains(kElementVariable) || start / size * size != start)
    return std::nullopt;
  return start / size;
}

Stage OverPartials(const Stage& later, NodeId partials, const Index& first_field, int64_t columns) {
  Stage stage = later.Substituted({}, {kRowVariable}, [&](Program& program, Value& value) {
    if (value.kind != Kind::kFold) return;
    const auto field = [&](int number) {
      return program.Add({.kind = Kind::kLoad, .node = partials, .index = first_field + number});
    };
    const auto apply = [&](Op op, ValueId a, ValueId b) {
      return program.Operation(op, DType::kF32, {a, b});
    };
    const Value* deviation = DeviationIn(program, value);
    if (deviation == nullptr) {
      value.operands = {apply(Op::kMul, field(0), field(1))};
      return;
    }
    const ValueId pivot = deviation->operands[1];
    const ValueId offset = apply(Op::kSub, field(1), pivot);
    value.operands = {
        apply(Op::kAdd, field(2), apply(Op::kMul, apply(Op::kMul, field(0), offset), offset))};
  });
  stage.frame.columns = columns;
  return stage;
}

}  // namespace

std::optional<Stage> TakeStatistics(const Stage& product, const Stage& later, StageGenes& genes,
                                    HaloPlan& plan, Storage& storage) {
  if (product.frame.grows || plan.reduces() || plan.along != 0 || product.stores.size() != 1)
    return std::nullopt;
  const std::optional<Moments> moments = MomentsOf(product.stores[0].node, later);
  for (size_t axes = 0; moments && axes < product.shape.size(); ++axes) {
    const std::optional<Planes> planes = PlanesOver(axes, product, plan);
    if (!planes) continue;
    const int64_t size = product.frame.columns / planes->count;
    const std::optional<Index> plane = PlaneOfRow(moments->address, later.frame.columns, size);
    if (!plane) continue;
    if (genes.Word("partials", {"no", "yes"}, "yes", Trait::kAlgorithm) == "no") break;

    // A block's channels lie together.
    const int64_t slots = planes->slots.size();
    const auto field_of = [&](const Index& slot, const Index& number) {
      return (slot * planes->count + number) * kFields;
    };
    const int tensor =
        storage.AddScratch("partials", {DType::kF32, {slots * planes->count * kFields}});
    const NodeId partials = -1 - tensor;
    storage.homes[partials] = tensor;
    std::map<int, Index> placed;
    plan.axes.batch.Place(Index::Variable(kBandVariable, plan.batches), placed);
    plan.boxes.Place(Index::Variable(kColumnVariable, plan.boxes.size()), placed);
    plan.axes.sides[1].Place(Index::Variable(kRowVariable, plan.axes.sides[1].size()), placed);
    plan.statistics = {tensor,
                       field_of(planes->slots.PositionAt(placed), Replace(planes->plane, placed)),
                       moments->spread};
    plan.summary += ", with partial statistics";

    const int64_t columns = later.frame.columns / size * slots;
    const Index column = Index::Variable(kColumnVariable, columns);
    return OverPartials(
        later, partials,
        field_of(column % slots, Replace(*plane, {{kColumnVariable, column / slots}})), columns);
  }
  return std::nullopt;
}

}  // namespace landrace
