// Transition gradients: which way out of a cell has paid, or is unexplored. Pure.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "archive/descriptors.h"
#include "archive/grid.h"
#include "proto/store.pb.h"

namespace landrace {

// For each axis, from -1 (go down) to 1 (go up).
using Gradient = std::vector<double>;

class TransitionTable {
 public:
  // `gain` is the logarithm of the child's fitness over its parent's.
  void Record(const Descriptors& descriptors, Cell from, Cell to, double gain);

  // 0.4 x mean gain + 0.4 x rate of improvement + 0.2 x pull of empty cells, each upward less
  // downward. It never points off the grid.
  Gradient At(const Descriptors& descriptors, const Grid& grid, Cell cell) const;

  void Load(const proto::ArchiveRecord& record);
  void Save(proto::ArchiveRecord& record) const;

 private:
  double Promise(const Descriptors& descriptors, const Grid& grid, Cell cell, int axis,
                 bool upward) const;

  std::map<std::tuple<Cell, int, bool>, proto::Transitions> transitions_;
};

}  // namespace landrace
