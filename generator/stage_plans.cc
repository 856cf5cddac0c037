#include "generator/stage_plans.h"

#include <algorithm>
#include <utility>

#include "generator/product_planner.h"
#include "generator/tile_statistics.h"
#include "generator/tiling.h"

namespace landrace {
namespace {

absl::StatusOr<StagePlan> PlanStage(const Stage& stage, StageGenes genes) {
  if (const std::optional<ValueId> loop = FindAttentionLoop(stage)) {
    return PlanAttention(stage, *loop, genes);
  }
  if (std::optional<TiledProduct> product = FindTiledProduct(stage)) {
    auto& [loop, axes] = *product;
    Tiling tiling = ChooseTiling(stage, loop, axes, genes);
    if (tiling.direct) return PlanDirect(stage, loop, std::move(axes), genes);
    if (tiling.halo) return PlanHalo(stage, loop, std::move(axes), *std::move(tiling.halo), genes);
    if (genes.machine.shares_tiles) return PlanProduct(stage, loop, std::move(axes), genes);
  }
  if (stage.frame.folds) return PlanFold(stage, genes);
  const MapForm form = ChooseMapForm(stage, genes);
  if (form == MapForm::kRows) return PlanFold(AsRows(stage), genes);
  return PlanMap(stage, form, genes);
}

// Finds a later stage that can take statistics from the plan of stage `number`, and replaces it.
void ShareStatistics(const std::vector<Stage>& stages, size_t number, StageGenes genes,
                     HaloPlan& plan, Storage& storage, std::map<size_t, Stage>& replaced) {
  const StageStore& store = stages[number].stores[0];
  bool needed = storage.tensors[store.tensor].role != Tensor::Role::kScratch;
  for (size_t i = number + 1; i < stages.size(); ++i) {
    const std::set<NodeId> loaded = stages[i].LoadedNodes();
    std::optional<Stage> smaller;
    if (loaded.contains(store.node) && !plan.statistics)
      smaller = TakeStatistics(stages[number], stages[i], genes, plan, storage);
    if (smaller) {
      replaced[i] = *std::move(smaller);
      continue;
    }
    // The copy that completes an update reads it under another number.
    needed = needed || std::any_of(loaded.begin(), loaded.end(), [&](NodeId node) {
               return storage.homes.at(node) == store.tensor;
             });
  }
  if (plan.statistics) plan.statistics->alone = !needed;
}

}  // namespace

absl::StatusOr<Plans> PlanStages(const CutTask& cut, const Machine& machine, GeneReader& reader) {
  if (cut.plain) reader.Freeze();
  Plans plans{.storage = cut.storage};
  plans.stages.reserve(cut.stages.size());
  std::map<size_t, Stage> replaced;
  for (size_t i = 0; i < cut.stages.size(); ++i) {
    const Stage& stage = replaced.contains(i) ? replaced.at(i) : cut.stages[i];
    const StageGenes genes(stage, plans.storage, machine, cut.plain, reader);
    LR_ASSIGN_OR_RETURN(StagePlan plan, PlanStage(stage, genes));
    if (auto* halo = std::get_if<HaloPlan>(&plan))
      ShareStatistics(cut.stages, i, genes, *halo, plans.storage, replaced);
    plans.stages.push_back(std::move(plan));
  }
  return plans;
}

}  // namespace landrace
