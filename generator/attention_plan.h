// The Attend family: a block keeps a tile of queries, and goes through the keys and values once
// with an online softmax. The scores never leave its registers.
#pragma once

#include <optional>

#include "generator/product_plan.h"
#include "task/status.h"

namespace landrace {

// As a ProductPlan it is the second product and its epilogue: the weights are its rows, and are
// in no tile, and the values are its columns.
struct AttentionPlan : ProductPlan {
  OperandPlan queries;
  OperandPlan keys;  // Its tiles are the block's turns.
  // Over kBandVariable, the query as kRowVariable and the key as kColumnVariable. Its first store
  // is the score, and its second the same where `visible` holds.
  Layout scores;
  ValueId dot = 0;  // The first product, in `scores`.
  // A score is -inf unless `visible` + query * `slope` - key >= 0, if there is such a rule.
  std::optional<int64_t> visible;
  int64_t slope = 0;
  bool zero_if_empty = false;

  const OperandPlan& values() const { return operands[1]; }
  int64_t value_turns() const { return values().turns / keys.tiles(); }  // For a tile of keys.
  int64_t QueryWords() const { return queries.turns * queries.TileWords(); }
  int64_t KeyWords() const { return keys.turns * keys.TileWords(); }
  int64_t ValueWords() const { return value_turns() * values().TileWords(); }
};

// The loop of the stage's attention, if it has one.
std::optional<ValueId> FindAttentionLoop(const Stage& stage);
// Whether some plan fits, in any of the formats on offer.
bool CanAttend(const Stage& stage, ValueId loop, const Machine& machine);

absl::StatusOr<AttentionPlan> PlanAttention(const Stage& stage, ValueId loop, StageGenes& genes);

}  // namespace landrace
