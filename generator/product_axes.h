// Sees a matrix product in a sum of products: which axes are its rows, columns, terms and batch.
// A convolution is one too, whose rows are its windows.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <vector>

#include "generator/stage.h"

namespace landrace {

// Variables that are counted together, the last fastest.
struct AxisGroup {
  std::vector<int> variables;
  Shape extents;

  void Add(int variable, int64_t extent);
  int64_t size() const { return ElementCount(extents); }
  // Adds what each variable is at this position.
  void Place(const Index& position, std::map<int, Index>& replacements) const;
  // The inverse of Place.
  Index PositionAt(const std::map<int, Index>& places) const;
  // How far an address moves with the fastest variable; 0 if there is none.
  int64_t StrideOf(const Index& address) const;
};

// The conditions that are about placed variables alone, with those in their places.
std::vector<Index> PlacedConditions(const std::vector<Index>& conditions,
                                    const std::map<int, Index>& placed);

// The most rows of a tile that the terms of one result of a later reduction may take.
constexpr int64_t kLargestTileWindow = 128;

// On one side, the results that a later reduction combines. They are the side's last variable.
struct TileWindow {
  int64_t rows = 1;     // A power of two; the last may not exist.
  Index place;          // Which of them the reduction reads, by its own counters.
  AxisGroup variables;  // Those that it took the place of.
};

struct ProductAxes {
  static constexpr int kBatch = 2;

  AxisGroup batch;                 // Both operands vary with these.
  std::array<AxisGroup, 2> sides;  // Only the operand of this number does.
  AxisGroup terms;
  std::map<int, Index> replacements;  // The former variables, in the groups' own.
  std::map<int, Index> ungathered;    // The same, with the variables that the windows replaced.
  std::array<TileWindow, 2> windows;
  bool phased = false;     // A strided axis is divided into phases.
  bool straddles = false;  // A later reduction runs along the batch, and so across tiles.
  // Phases and windows may add results and terms that do not exist.
  std::vector<Index> result_exists;
  std::vector<Index> term_exists;
  int next_variable = kFirstLoopVariable / 2;

  void SwapSides();
  // Appends a new variable to the group, and gives it.
  Index AddVariable(AxisGroup& group, int64_t extent);
  // Replaces some of the groups' variables, in all but the groups.
  void Change(const std::map<int, Index>& change);

  // The multiplications, with those of what does not exist.
  double products() const;
  // Of a stage that grows with the run-time dim: the side whose slowest variable does, or kBatch.
  std::optional<int> GrowingGroup() const;
  // The results that a later reduction combines into one.
  int64_t WindowSize() const { return windows[0].rows * windows[1].rows; }
  // A side without its window.
  AxisGroup Kept(int side) const;
  // Which of an operand's terms exist, once its variables are in these places.
  std::vector<Index> FactorExists(const std::map<int, Index>& placed) const;
  // A stage over the groups' variables, whose one store gives `factor`.
  Stage FactorStage(const Stage& stage, ValueId factor) const;
  // The stage over the groups' variables, with `sum` in place of its product.
  Stage EpilogueStage(const Stage& stage, const Value& sum) const;
  // Whether tiles can hold the windows, and these add few products to those `without` them.
  bool WindowsFit(const ProductAxes& without, int64_t shared_bytes) const;
  // Whether both operands are used often enough.
  bool SuitTiles() const;
};

// Of a Contract node.
ProductAxes FindProductAxes(const Graph& graph, NodeId id);
// Of a loop in a Map stage. The counters of the loops around it are windows.
ProductAxes FindProductAxes(const Stage& stage, ValueId loop);

// Those of a node that is a product in f32, if they suit tiles.
std::optional<ProductAxes> AxesForTiles(const Graph& graph, NodeId id);
// f32; or f16, where the 11 bits of TF32 will do; or bf16, where no output has more.
DType PrecisionOfFactors(const Task& task, NodeId product);
// The loops of such products in a stage.
std::vector<ValueId> TiledLoops(const Stage& stage);

struct TiledProduct {
  ValueId loop = 0;
  ProductAxes axes;
};

// The stage's one product, if its axes suit tiles.
std::optional<TiledProduct> FindTiledProduct(const Stage& stage);

}  // namespace landrace
