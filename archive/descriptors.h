// Descriptors: which cell of the grid a kernel belongs to, read from its raw features.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "generator/genome.h"
#include "proto/evaluation.pb.h"
#include "task/status.h"

namespace landrace {

constexpr int kAxisLevels = 4;

// One level for each axis, as digits in base kAxisLevels. The first axis is the highest digit.
using Cell = int;

struct Axis {
  std::string_view name;
  Trait trait;  // Of the genes that move a kernel along it.
  std::array<std::string_view, kAxisLevels> levels;
  int (*level)(const proto::Features&);
};

class Descriptors {
 public:
  // Memory, algorithm, coordination and work.
  Descriptors();
  // No names give the default axes. An unknown or repeated name gives InvalidArgument.
  static absl::StatusOr<Descriptors> Named(const std::vector<std::string>& names);

  const std::vector<Axis>& axes() const { return axes_; }
  int rank() const { return static_cast<int>(axes_.size()); }

  // Nothing where a feature is not a number.
  std::optional<Cell> CellOf(const proto::Features& features) const;
  int Level(Cell cell, int axis) const;
  std::vector<int> Levels(Cell cell) const;
  Cell WithLevel(Cell cell, int axis, int level) const;

 private:
  int Stride(int axis) const;

  std::vector<Axis> axes_;
};

}  // namespace landrace
