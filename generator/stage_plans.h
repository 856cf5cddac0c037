// Gives each stage its family, and that family's plan.
#pragma once

#include <variant>
#include <vector>

#include "generator/attention_plan.h"
#include "generator/cut_cache.h"
#include "generator/direct_plan.h"
#include "generator/fold_plan.h"
#include "generator/halo_plan.h"
#include "generator/map_plan.h"

namespace landrace {

using StagePlan = std::variant<MapPlan, FoldPlan, ProductPlan, HaloPlan, DirectPlan, AttentionPlan>;

// A plan may give a later stage less to read, and add scratch for that.
struct Plans {
  std::vector<StagePlan> stages;
  Storage storage;
};

absl::StatusOr<Plans> PlanStages(const CutTask& cut, const Machine& machine, GeneReader& reader);

}  // namespace landrace
