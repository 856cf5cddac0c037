#include "generator/epilogue_plan.h"

#include <algorithm>

namespace landrace {
namespace {

// Where in shared memory the epilogue finds a term of its reduction.
Index WordOfSum(const ProductAxes& axes, const ProductPlan& plan) {
  const auto in_tile = [&](int side, int variable) {
    const OperandPlan& operand = plan.operands[side];
    return Index::Variable(variable, operand.extent / operand.window) % operand.windows_in_tile() *
               operand.window +
           axes.windows[side].place;
  };
  const Index along = in_tile(plan.along, kColumnVariable);
  return in_tile(1 - plan.along, kRowVariable) * plan.SumStride() + along +
         (plan.skews() ? along / 32 : 0);
}

// Chooses the plan's lines, and gives the place on a side of this extent.
Index DealOutLines(int64_t extent, ProductPlan& plan) {
  const OperandPlan& along = plan.operands[plan.along];
  const OperandPlan& other = plan.operands[1 - plan.along];
  const int64_t each =
      along.windows_in_tile() / plan.vector * other.windows_in_tile() / plan.threads;
  const int64_t most = std::min(
      {each, other.windows_in_tile() / plan.interleaved, 16 / (along.window * other.window)});
  plan.lines = std::clamp<int64_t>(most, 1, plan.vector > 2 ? 4 : 8);
  const Index group = Index::Variable(kRowVariable, CeilDiv(extent, plan.lines * plan.interleaved));
  return (group * plan.lines + Index::Variable(kLineVariable, plan.lines)) * plan.interleaved +
         Index::Variable(kPartVariable, plan.interleaved);
}

}  // namespace

void MeasureSides(const Stage& stage, const ProductAxes& axes, ProductPlan& plan) {
  const Index address = Replace(stage.stores[0].address, axes.replacements);
  std::array<int64_t, 2> strides = {};
  for (int side = 0; side < 2; ++side) {
    plan.operands[side].extent = axes.sides[side].size();
    plan.operands[side].window = axes.windows[side].rows;
    strides[side] = axes.Kept(side).StrideOf(address);
  }
  // Phases are adjacent, but too few to fill an access.
  const bool across = strides[0] == 0 || (strides[1] != 0 && strides[1] <= strides[0] &&
                                          !(axes.phased && strides[1] == 1));
  plan.along = across ? 1 : 0;
}

void LayOutEpilogue(const Stage& stage, const ProductAxes& axes, const Storage& storage,
                    ProductPlan& plan) {
  const AxisGroup along = axes.Kept(plan.along);
  const AxisGroup other = axes.Kept(1 - plan.along);
  const int64_t phases = other.StrideOf(Replace(stage.stores[0].address, axes.replacements)) == 1
                             ? other.extents.back()
                             : 1;
  if ((phases == 2 || phases == 4) && phases <= plan.operands[1 - plan.along].windows_in_tile())
    plan.interleaved = phases;
  std::map<int, Index> placed;
  axes.batch.Place(Index::Variable(kBandVariable, plan.batches), placed);
  other.Place(Index::Variable(kRowVariable, other.size()), placed);
  along.Place(Index::Variable(kColumnVariable, along.size()), placed);
  const Value sum{.kind = Value::Kind::kProduct,
                  .type = DType::kF32,
                  .index = plan.reduces() ? WordOfSum(axes, plan) : 0};
  const Stage whole = axes.EpilogueStage(stage, sum).Substituted(placed);
  std::vector<Index> exists = SimplifyMask(PlacedConditions(axes.result_exists, placed));
  if (const OperandPlan& rows = plan.operands[0]; rows.per_slice % rows.tile != 0) {
    const Index size = Index::Variable(kSizeVariable, storage.scale.capacity + 1);
    exists.push_back(size * (rows.per_slice / rows.window) - 1 -
                     Index::Variable(plan.along == 0 ? kColumnVariable : kRowVariable,
                                     rows.extent / rows.window));
  }

  const DType stored = storage.tensors[stage.stores[0].tensor].type.dtype;
  const bool scalar = axes.phased || plan.reduces();
  for (plan.vector = scalar ? 1 : std::min(8, 16 / ByteSize(stored));; plan.vector /= 2) {
    plan.vectors = CeilDiv(along.size(), plan.vector);
    const Index place = Index::Variable(kColumnVariable, plan.vectors) * plan.vector +
                        Index::Variable(kElementVariable, plan.vector);
    const std::map<int, Index> dealt = {{kColumnVariable, place},
                                        {kRowVariable, DealOutLines(other.size(), plan)}};
    plan.stage = whole.Substituted(dealt);
    plan.valid = SimplifyMask({along.size() - 1 - place});
    // A vector exists whole or not at all.
    bool uniform = true;
    plan.exists = {other.size() - 1 - dealt.at(kRowVariable)};
    for (const Index& condition : exists) {
      const Index each = Replace(condition, dealt);
      uniform = uniform && !(each / plan.vector).Variables().contains(kElementVariable);
      plan.exists.push_back(Replace(each, {{kElementVariable, 0}}));
    }
    if (uniform && StoreWidth(plan.stage.stores[0].address, stored, plan.vector, 16) == plan.vector)
      break;
  }
  if (!plan.reduces()) plan.sum = plan.stage.program.Add(sum);
  // A patch must not span a sweep, which it takes for one element.
  if (stage.sweeps()) return;
  PlanPatches(plan.stage.program, plan.stage.roots(), storage, 16, nullptr, plan.patches,
              {.unrolled = {kElementVariable}});
  plan.GuardGrowingTensors(storage);
}

}  // namespace landrace
