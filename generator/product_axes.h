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
};

struct ProductAxes {
  AxisGroup batch;                 // Both operands vary with these.
  std::array<AxisGroup, 2> sides;  // Only the operand of this number does.
  AxisGroup terms;
  std::map<int, Index> replacements;  // The former variables, in the groups' own.
  // Dividing a strided axis into phases may add results and terms that do not exist.
  std::vector<Index> result_exists;
  std::vector<Index> term_exists;

  // Whether both operands are used often enough.
  bool SuitTiles() const;
};

// Of a Contract node.
ProductAxes FindProductAxes(const Graph& graph, NodeId id);
// Of a loop in a Map stage.
ProductAxes FindProductAxes(const Stage& stage, ValueId loop);

// Those of a node that is a product in f32, if they suit tiles.
std::optional<ProductAxes> AxesForTiles(const Graph& graph, NodeId id);
// The loops of such products in a stage.
std::vector<ValueId> TiledLoops(const Stage& stage);

}  // namespace landrace
