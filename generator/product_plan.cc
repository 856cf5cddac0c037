#include "generator/product_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

namespace landrace {

std::optional<GrowingCount> ProductPlan::GrowingBlocks() const {
  const auto& [rows, columns] = operands;
  if (per_slice > 0) return GrowingCount{per_slice, 1, rows.tiles() * columns.tiles()};
  if (rows.per_slice > 0) return GrowingCount{rows.per_slice, rows.tile, batches * columns.tiles()};
  return std::nullopt;
}

int64_t ProductPlan::TileWords() const {
  return std::max(
      operands[0].slots * operands[0].SlotWords() + operands[1].slots * operands[1].SlotWords(),
      operands[1 - along].tile * SumStride());
}

int64_t ProductPlan::SharedBytes() const {
  return 4 * TileWords() + (ring ? 16 * stages : 0) + (cuda ? kTileAlignmentBytes : 0);
}

void ChooseTerms(const Stage& stage, ValueId loop, StageGenes& genes, ProductPlan& plan) {
  const Program& program = stage.program;
  const std::vector<ValueId>& factors = program[program[loop].operands[0]].operands;
  plan.format = ChooseTermFormat(ExactType(program, genes.storage, factors[0]),
                                 ExactType(program, genes.storage, factors[1]), program[loop],
                                 /*mixes=*/true, genes);
  for (OperandPlan& operand : plan.operands) operand.format = plan.format;
  // Tensor cores cut their sums short in place of rounding them, which drifts past f32's bounds.
  constexpr int64_t kMostUnflushedTerms = 64;
  plan.flushes =
      program[loop].rounding == DType::kF32 && program[loop].trips() > kMostUnflushedTerms;
}

void FinishProductPlan(const Stage& stage, int64_t registers, StageGenes& genes,
                       ProductPlan& plan) {
  plan.blocks = plan.batches * plan.operands[0].tiles() * plan.operands[1].tiles();
  plan.wide_indices = NeedsWideIndices(stage) || NeedsWideIndices(plan.stage) ||
                      NeedsWideIndices(plan.operands[0].stage) ||
                      NeedsWideIndices(plan.operands[1].stage) ||
                      plan.operands[0].extent > std::numeric_limits<int32_t>::max() / 2;
  for (OperandPlan& operand : plan.operands) operand.wide_indices = plan.wide_indices;
  plan.shared_bytes = plan.SharedBytes();
  if (plan.cuda) ChooseTileOccupancy(registers, genes, plan);
}

std::string DescribeEnd(const ProductAxes& axes, const ProductPlan& plan) {
  return fmt::format("{}{}{}", axes.phased ? ", by stride phase" : "",
                     plan.reduces() ? ", reduced in the tile" : "", plan.DescribeHints());
}

int64_t BlocksOnAnSm(int64_t registers, int64_t threads, int64_t shared_bytes,
                     const Machine& machine) {
  constexpr int64_t kKeptBytes = 1024;  // By the system, for each block.
  return std::min({std::max<int64_t>(1, kRegistersOfAnSm / (registers * threads)), 1024 / threads,
                   (machine.max_shared + kKeptBytes) / (shared_bytes + kKeptBytes)});
}

void ChooseTileOccupancy(int64_t registers, StageGenes& genes, Layout& layout) {
  const int64_t most = BlocksOnAnSm(registers, layout.threads, layout.shared_bytes, genes.machine);
  std::vector<int64_t> counts(std::max<int64_t>(most, 1));
  std::iota(counts.begin(), counts.end(), 1);
  layout.min_blocks_per_sm = genes.Number("occupancy", counts, most);
}

}  // namespace landrace
