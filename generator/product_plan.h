// The Contract family: a block makes one tile of a product from tiles of its two operands, which
// pass through shared memory. Whatever is pointwise before or after the product is part of it, and
// so are reductions whose terms lie within a tile.
#pragma once

#include <array>

#include "generator/operand_plan.h"

namespace landrace {

constexpr int64_t kRegistersOfAnSm = 65536;

// Where a block writes what sums up each of its columns. See tile_statistics.h.
struct TileStatistics {
  int tensor = 0;
  Index address;  // By the column as kRowVariable, the box as kColumnVariable, and kBandVariable.
  bool spread = false;  // The squared deviations are needed.
  bool alone = false;   // Nothing needs the results themselves.
};

// As a Layout it is the epilogue: kColumnVariable counts vectors along one side of the product. On
// the other, kRowVariable counts groups of `lines`, kLineVariable is the line, and kPartVariable
// which of the `interleaved`. Where it reduces, both sides count windows.
struct ProductPlan : Layout {
  bool cuda = false;
  Engine engine = Engine::kFma;
  TermFormat format = TermFormat::kF32;
  bool flushes = false;  // The tensor cores' sums move to f32 registers after each turn.
  std::array<OperandPlan, 2> operands;  // The rows first: the side that grows, or the longer.
  int64_t batches = 1;
  int64_t turns = 1;      // Tiles along the terms.
  int64_t stages = 2;     // The slots of an operand that is copied or packed.
  int64_t strips = 1;     // Of 64 rows, for each four warps of wgmma.
  bool overlaps = false;  // A turn's wgmma starts before the last turn's has ended.
  bool ring = false;      // The copy engine fills the slots, and no barrier ends a turn.
  bool unrolled = false;  // The turns are, which makes constants of the terms' places.
  // Adjacent results come from this many rows of the other side in turn: a stride's phases.
  int64_t interleaved = 1;
  int64_t lines = 1;  // That a thread writes in a row, so that their addresses share their work.
  int along = 1;      // The side along which results are adjacent in memory.
  ValueId sum = 0;
  // Which of the tile's rows the engine's kRowVariable is, in tile kColumnVariable, if it is any.
  std::optional<Index> row_order;
  Index row_exists;
  std::optional<TileStatistics> statistics;
  std::vector<Index> exists;  // Which results do, within the variables' ranges.

  // Whether helpers drive the copy engine. They then give their registers to the others.
  bool producer() const { return helpers > 0; }
  // `per_slice` is that of the batch, and the rows have their own. At most one of them grows.
  std::optional<GrowingCount> GrowingBlocks() const;
  bool reduces() const { return operands[0].window * operands[1].window > 1; }
  // Threads that read a window apart would meet in few banks, so every 33rd word is left out.
  bool skews() const { return operands[along].window > 1; }
  // Of the sums, once they have replaced the operands. The margin spreads them over the banks.
  int64_t SumStride() const {
    return operands[along].tile + (skews() && operands[along].tile > 128 ? 36 : 4);
  }
  // The slots, or the sums in their place. A ring's barriers follow.
  int64_t TileWords() const;
  int64_t SharedBytes() const;
};

// For tensor cores: gives the plan and its operands their format, and says whether it flushes.
void ChooseTerms(const Stage& stage, ValueId loop, StageGenes& genes, ProductPlan& plan);
// Settles the launch and the width of indices.
void FinishProductPlan(const Stage& stage, int64_t registers, StageGenes& genes, ProductPlan& plan);
// The end of a summary.
std::string DescribeEnd(const ProductAxes& axes, const ProductPlan& plan);

int64_t BlocksOnAnSm(int64_t registers, int64_t threads, int64_t shared_bytes,
                     const Machine& machine);
// Left alone, the compiler takes more registers than let another block in. `registers` are those
// that a thread needs.
void ChooseTileOccupancy(int64_t registers, StageGenes& genes, Layout& layout);

}  // namespace landrace
