// Which of the Contract family's forms a product takes.
#pragma once

#include <optional>

#include "generator/halo_axes.h"
#include "generator/schedule.h"

namespace landrace {

// With neither, both operands pass through shared memory in tiles, if the machine has it.
struct Tiling {
  bool direct = false;
  std::optional<HaloAxes> halo;
};

// `loop` and `axes` are from FindTiledProduct.
Tiling ChooseTiling(const Stage& stage, ValueId loop, const ProductAxes& axes, StageGenes& genes);

}  // namespace landrace
