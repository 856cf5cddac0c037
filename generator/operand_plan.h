// How a block's threads bring one operand of a product into shared memory, a tile at a time.
#pragma once

#include "generator/layout.h"
#include "generator/product_axes.h"
#include "generator/tensor_map.h"

namespace landrace {

constexpr int64_t kTileAlignmentBytes = 1024;

enum class TileSource {
  kComputed,  // Loaded into registers during the last turn, and then computed and converted.
  kCopied,    // The tensor has the tile's rows as they are.
  kPacked,    // An earlier launch has computed every tile once, into scratch.
};

std::string_view NameOf(TileSource source);

struct ProductPlan;

// A thread takes a box of `lines` rows of one part. Its stage has one store, which gives the value
// of a term, over the box's kRowVariable, kLineVariable, kColumnVariable and kElementVariable, and
// the batch's kBandVariable. Terms with several axes have kRunVariable and kPartVariable in place
// of kColumnVariable.
struct OperandPlan : Layout {
  bool cuda = false;
  TermFormat format = TermFormat::kF32;
  TileSource source = TileSource::kComputed;
  int side = 0;
  int64_t batches = 1;
  int64_t turns = 1;   // Tiles along the terms.
  int64_t extent = 1;  // Its rows in one batch.
  int64_t tile = 1;    // And in a tile.
  int64_t window = 1;  // Adjacent rows that a later reduction combines.
  int64_t lines = 1;
  int64_t run = 1;               // Its parts that share a place in a window.
  bool parts_first = false;      // Adjacent threads lie along a row.
  int64_t slots = 2;             // Its tiles in shared memory.
  int64_t slot_words = 0;        // Of each, if they are not TileWords.
  std::optional<TensorMap> map;  // Of one that the copy engine reads from its tensor.

  void TakeSettings(const ProductPlan& product);
  bool held() const { return map && map->held; }
  bool turned() const { return map && map->turned; }
  // Of the boxes that make up a tile, in rows of 128 bytes.
  int64_t BoxHeight() const { return turned() ? TermsInTurn(format) : tile; }
  int64_t SlotWords() const { return slot_words > 0 ? slot_words : TileWords(); }

  int64_t tiles() const { return CeilDiv(extent, tile); }
  int64_t windows_in_tile() const { return tile / window; }
  int64_t TileWords() const { return PlanesOf(format) * tile * kTileRowWords; }
  int64_t PackedWords() const { return batches * tiles() * turns * TileWords(); }
  int64_t boxes() const { return tile / lines * kTileRowParts; }
};

// With channels innermost, the terms of a part share one place in the window, and so one mask.
void OrderTerms(AxisGroup& terms, TermFormat format);
// How many terms in a row share a place in the window.
int64_t TermsInRun(const AxisGroup& terms, TermFormat format);

// Deals out `factor`, which is that side of a product in the stage. The operand has its format, its
// tile and its threads.
void LayOutOperand(const Stage& stage, ValueId factor, const ProductAxes& axes, int side,
                   const Storage& storage, OperandPlan& operand);

// Plans the patches of an operand that has its stage. See PatchOptions.
void PlanOperandLoads(const Storage& storage, bool gathers, OperandPlan& operand);

bool CanBeCopied(const OperandPlan& operand, const Storage& storage);

}  // namespace landrace
