// The Map family: every output element is one thread's own work.
#pragma once

#include <set>
#include <vector>

#include "generator/layout.h"

namespace landrace {

enum class MapForm {
  kFlat,    // The output is one run of vectors.
  kRows,    // Threads stay within a row of the last axis. This is the Fold family with no fold.
  kStrips,  // A thread makes a few lines of one vector each, and loads their shared halo once.
  kTiles,   // The same in blocks that are two-dimensional, so a transposed read is contiguous too.
};

struct MapPlan : Layout {
  MapForm form = MapForm::kFlat;
  bool grid_stride = false;  // Fewer blocks than tiles.
  // Strips and tiles only.
  int64_t lines = 1;
  int64_t bands = 1;              // The extent of kBandVariable.
  int64_t planes = 1;             // The extent of kRowVariable.
  int64_t across = 1;             // A tile's threads along the last axis.
  std::vector<Index> line_valid;  // Which lines of a band exist.
  std::set<int> through_shared;   // Patches that the block loads in transposed order.
};

MapForm ChooseMapForm(const Stage& stage, StageGenes& genes);
// The stage with its last axis as the row, for MapForm::kRows.
Stage AsRows(const Stage& stage);
MapPlan PlanMap(const Stage& stage, MapForm form, StageGenes& genes);

}  // namespace landrace
