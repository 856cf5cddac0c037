#include "generator/tiling.h"

#include "generator/halo_plan.h"

namespace landrace {

Tiling ChooseTiling(const Stage& stage, ValueId loop, const ProductAxes& axes, StageGenes& genes) {
  const bool reduces = axes.WindowSize() > 1;
  if (!genes.machine.shares_tiles) return {.direct = !reduces};
  std::optional<HaloAxes> halo = AxesForHalo(stage, loop, axes, genes.machine);
  std::vector<std::string> forms = {"shared"};
  if (!reduces && !stage.frame.grows) forms.insert(forms.begin(), "direct");
  if (halo) forms.emplace_back("halo");
  const bool pays = halo && FillsHaloParts(*halo, genes.storage);
  const std::string form = genes.Word("tiling", forms, pays ? "halo" : "shared", Trait::kMemory);
  return {form == "direct", form == "halo" ? std::move(halo) : std::nullopt};
}

}  // namespace landrace
