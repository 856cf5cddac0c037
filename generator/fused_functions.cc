#include "generator/fused_functions.h"

namespace landrace {
namespace {

// The operand at the end of a chain of these functions.
std::optional<ValueId> Beneath(const Program& program, ValueId id,
                               std::initializer_list<Op> chain) {
  for (const Op op : chain) {
    if (!program[id].is(op)) return std::nullopt;
    id = program[id].operands[0];
  }
  return id;
}

}  // namespace

std::optional<FusedFunction> FindFusedFunction(const Program& program, ValueId id) {
  const Value& value = program[id];
  if (value.type != DType::kF32) return std::nullopt;
  for (int side = 0; side < 2 && value.is(Op::kAdd); ++side) {
    const std::optional<ValueId> x = Beneath(program, value.operands[side], {Op::kErf});
    if (x && program[value.operands[1 - side]].is_constant(1))
      return FusedFunction{"fast_one_plus_erf", *x};
  }
  if (!value.is(Op::kTanh) || !program[value.operands[0]].is(Op::kAdd)) return std::nullopt;
  const std::vector<ValueId>& halves = program[value.operands[0]].operands;
  const Value& ramp = program[halves[0]];
  if (!ramp.is(Op::kMax) || !program[ramp.operands[1]].is_constant(0) ||
      Beneath(program, halves[1], {Op::kLog1p, Op::kExp, Op::kNeg, Op::kAbs}) != ramp.operands[0]) {
    return std::nullopt;
  }
  return FusedFunction{"fast_tanh_softplus", ramp.operands[0]};
}

}  // namespace landrace
