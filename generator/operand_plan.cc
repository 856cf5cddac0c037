#include "generator/operand_plan.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "generator/product_plan.h"

namespace landrace {
namespace {

// A load that goes to memory gives 0 where it is masked, so padding with 0 needs no second choice.
ValueId WithoutOwnMask(const Program& program, ValueId id) {
  if (!program[id].is(Op::kWhere)) return id;
  const std::vector<ValueId>& operands = program[id].operands;
  const Value& condition = program[operands[0]];
  const Value& load = program[operands[1]];
  const bool same = condition.kind == Value::Kind::kCondition && load.kind == Value::Kind::kLoad &&
                    load.mask == condition.mask;
  return same && program[operands[2]].is_constant(0) ? operands[1] : id;
}

// The address in the largest tensor that a stage reads.
Index MainAddress(const Stage& stage, const Storage& storage) {
  Index address;
  int64_t largest = 0;
  for (ValueId id : stage.program.Reachable(stage.roots())) {
    const Value& value = stage.program[id];
    if (value.kind != Value::Kind::kLoad) continue;
    const int64_t bytes = storage.home(value.node).type.bytes();
    if (bytes > largest) address = value.index;
    largest = std::max(largest, bytes);
  }
  return address;
}

// A window's taps read much the same memory, so they follow each other for a run of channels.
void PlaceTerms(const AxisGroup& terms, TermFormat format, const Index& position,
                std::map<int, Index>& placed) {
  const int64_t run = TermsInRun(terms, format);
  if (run < TermsInPart(format) || terms.variables.size() == 1)
    return terms.Place(position, placed);
  Shape order = terms.extents;
  const int64_t runs = std::exchange(order.back(), run) / run;
  order.insert(order.begin(), runs);
  std::vector<Index> at = Unflatten(position, order);
  at.back() = at[0] * run + at.back();
  for (size_t i = 0; i < terms.variables.size(); ++i) placed[terms.variables[i]] = at[i + 1];
}

// `factor` is a stage over the groups' variables. A thread takes the operand's `lines` rows at
// once.
void DealOutTerms(const Stage& factor, const ProductAxes& axes, int side, const Storage& storage,
                  OperandPlan& operand) {
  const Index part =
      operand.run == 1
          ? Index::Variable(kColumnVariable, operand.vectors)
          : Index::Variable(kRunVariable, operand.vectors / operand.run) * operand.run +
                Index::Variable(kPartVariable, operand.run);
  const Index term = part * operand.vector + Index::Variable(kElementVariable, operand.vector);
  const Index row = Index::Variable(kRowVariable, operand.extent / operand.lines) * operand.lines +
                    Index::Variable(kLineVariable, operand.lines);
  std::map<int, Index> placed;
  axes.batch.Place(Index::Variable(kBandVariable, operand.batches), placed);
  axes.sides[side].Place(row, placed);
  PlaceTerms(axes.terms, operand.format, term, placed);
  operand.stage = factor.Substituted(placed);

  std::vector<Index> exists = axes.FactorExists(placed);
  // A patch's index is read even for rows and terms that phases or windows have added.
  const bool gathers = SimplifyMask(exists).empty() && !axes.phased;
  exists.push_back(axes.terms.size() - 1 - term);
  operand.valid = SimplifyMask(std::move(exists));
  PlanOperandLoads(storage, gathers, operand);
}

}  // namespace

std::string_view NameOf(TileSource source) {
  return std::array{"computed", "copied", "packed"}[static_cast<size_t>(source)];
}

void OperandPlan::TakeSettings(const ProductPlan& product) {
  cuda = product.cuda;
  format = product.format;
  threads = product.threads;
  fast_math = product.fast_math;
}

void OrderTerms(AxisGroup& terms, TermFormat format) {
  const auto longest = std::max_element(terms.extents.begin(), terms.extents.end());
  if (longest == terms.extents.end() || terms.extents.back() % TermsInPart(format) == 0 ||
      *longest % TermsInPart(format) != 0) {
    return;
  }
  const auto variable = terms.variables.begin() + (longest - terms.extents.begin());
  std::rotate(variable, variable + 1, terms.variables.end());
  std::rotate(longest, longest + 1, terms.extents.end());
}

int64_t TermsInRun(const AxisGroup& terms, TermFormat format) {
  return std::gcd(terms.extents.back(), TermsInTurn(format));
}

void LayOutOperand(const Stage& stage, ValueId factor, const ProductAxes& axes, int side,
                   const Storage& storage, OperandPlan& operand) {
  const Stage alone = axes.FactorStage(stage, factor);
  operand.side = side;
  operand.batches = axes.batch.size();
  operand.extent = axes.sides[side].size();
  operand.vector = TermsInPart(operand.format);
  operand.vectors = CeilDiv(axes.terms.size(), operand.vector);
  operand.turns = CeilDiv(operand.vectors, kTileRowParts);
  if (axes.terms.variables.size() > 1)
    operand.run = std::max<int64_t>(1, TermsInRun(axes.terms, operand.format) / operand.vector);
  const Index address = MainAddress(alone, storage);
  operand.parts_first = axes.terms.StrideOf(address) == 1 && axes.sides[side].StrideOf(address) > 2;
  // Two adjacent rows halve the loads of 16-bit terms, where they are aligned.
  const bool pairs = !operand.parts_first && operand.vector == 8 && operand.extent % 2 == 0 &&
                     operand.per_slice % 2 == 0;
  operand.lines = pairs ? 2 : 1;
  DealOutTerms(alone, axes, side, storage, operand);
  if (pairs && (operand.patches.patches.empty() || operand.patches.patches[0].width == 1)) {
    operand.lines = 1;
    DealOutTerms(alone, axes, side, storage, operand);
  }
  operand.steps = CeilDiv(operand.boxes(), operand.threads);
}

void PlanOperandLoads(const Storage& storage, bool gathers, OperandPlan& operand) {
  operand.patches = {};
  PlanPatches(operand.stage.program, operand.stage.roots(), storage, 16, nullptr, operand.patches,
              {.gathers = gathers});
  operand.GuardGrowingTensors(storage);
  // Single elements are better loaded under their own masks, which need no check of bounds.
  const auto narrow = [](const Patch& patch) { return patch.width == 1; };
  if (std::all_of(operand.patches.patches.begin(), operand.patches.patches.end(), narrow)) {
    operand.patches = {};
    ValueId& value = operand.stage.stores[0].value;
    value = WithoutOwnMask(operand.stage.program, value);
  }
}

bool CanBeCopied(const OperandPlan& operand, const Storage& storage) {
  const Value& term = operand.stage.program[operand.stage.stores[0].value];
  if (term.kind != Value::Kind::kLoad || !term.mask.empty() || !operand.valid.empty() ||
      operand.patches.reads.size() != 1 || PlanesOf(operand.format) > 1 ||
      operand.format == TermFormat::kTf32) {
    return false;
  }
  const Patch& patch = operand.patches.patches[0];
  return storage.tensors[patch.tensor].type.dtype == TypeOfTerms(operand.format) &&
         !patch.may_overhang && patch.width == operand.vector &&
         term.index == patch.address + Index::Variable(kElementVariable, operand.vector);
}

}  // namespace landrace
