// The Contract family: a block makes one tile of a product from tiles of its two operands, which
// pass through shared memory. Whatever is pointwise before or after the product is part of it.
#pragma once

#include <array>
#include <optional>

#include "generator/layout.h"
#include "generator/product_axes.h"
#include "task/status.h"

namespace landrace {

enum class Engine { kFma, kMma, kWgmma };

// How a tile holds its terms. A split term is a rounded value and the rounded rest, in two planes.
enum class TermFormat { kF32, kTf32, kF16, kBf16, kSplitTf32, kSplitBf16 };

// A row of a tile is 128 bytes of terms, in parts of 16. Sizes in shared memory count words.
constexpr int64_t kTileRowWords = 32;
constexpr int64_t kTileRowParts = 8;

enum class TileSource {
  kComputed,  // Loaded into registers during the last turn, and then computed and converted.
  kCopied,    // The tensor has the tile's rows as they are.
  kPacked,    // An earlier launch has computed every tile once, into scratch.
};

// A thread takes a box of `lines` rows of one part. Its stage has one store, which gives the value
// of a term, over the box's kRowVariable, kLineVariable, kColumnVariable and kElementVariable, and
// the batch's kBandVariable.
struct OperandPlan : Layout {
  TileSource source = TileSource::kComputed;
  int64_t extent = 1;  // Its rows in one batch.
  int64_t tile = 1;    // And in a tile.
  int64_t lines = 1;
  bool parts_first = false;  // Adjacent threads lie along a row.
  int64_t slots = 2;         // Its tiles in shared memory.

  int64_t tiles() const { return CeilDiv(extent, tile); }
  int64_t boxes() const { return tile / lines * kTileRowParts; }
};

// As a Layout it is the epilogue: kColumnVariable counts vectors along one side of the product, and
// kRowVariable is the place on the other.
struct ProductPlan : Layout {
  bool cuda = false;
  Engine engine = Engine::kFma;
  TermFormat format = TermFormat::kF32;
  bool flushes = false;  // The tensor cores' sums move to f32 registers after each turn.
  std::array<OperandPlan, 2> operands;  // The longer side first: the product's rows.
  int64_t batches = 1;
  int64_t turns = 1;   // Tiles along the terms.
  int64_t stages = 2;  // The slots of an operand that is copied or packed.
  int along = 1;       // The side along which results are adjacent in memory.
  ValueId sum = 0;
  std::vector<Index> exists;  // Which results do, within the variables' ranges.

  int planes() const { return format >= TermFormat::kSplitTf32 ? 2 : 1; }
  int64_t TileWords(int side) const { return planes() * operands[side].tile * kTileRowWords; }
  // Of the sums, once they have replaced the operands. The margin spreads them over the banks.
  int64_t SumStride() const { return operands[along].tile + 4; }
  int64_t SharedWords() const;
};

// The loop of the stage's one product, if its axes suit tiles.
std::optional<ValueId> FindTiledProduct(const Stage& stage);
absl::StatusOr<ProductPlan> PlanProduct(const Stage& stage, ValueId loop, StageGenes& genes);

}  // namespace landrace
