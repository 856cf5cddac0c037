#include "bench/knowledge/arms.h"

#include <future>
#include <utility>

#include "bench/knowledge/nearest.h"

namespace landrace {
namespace {

using AdviceByArm = std::array<const Advice*, kKnowledgeArmNames.size()>;

// The first seed of each arm spends all of its evaluations, to find the best time.
absl::Status SearchEachSeed(BenchDevice& device, const Workload& workload,
                            const AdviceByArm& advice, const ArmsPlan& plan, SearchedArms& arms) {
  std::vector<std::pair<KnowledgeArm, std::future<absl::StatusOr<BenchedSearch>>>> running;
  for (int seed = 0; seed < plan.seeds; ++seed) {
    for (const KnowledgeArm arm : {kColdArm, kWarmArm, kNearestArm}) {
      if (arm == kNearestArm && (plan.quick || !plan.nearest)) continue;
      SearchPlan search{.advice = advice[arm],
                        .seed = static_cast<uint64_t>(seed),
                        .evaluations = plan.quick && arm == kColdArm ? 1 : plan.evaluations,
                        .enough = seed == 0 && !plan.quick ? 0 : kCloseToBest};
      if (arm == kNearestArm) search.replacements["recall"] = MakeSingleRecall;
      running.emplace_back(arm, std::async(std::launch::async, RunBenchedSearch, std::ref(device),
                                           std::cref(workload), search));
    }
  }
  for (std::vector<BenchedSearch>& searches : arms.searches) searches.clear();
  for (auto& [arm, search] : running) {
    LR_ASSIGN_OR_RETURN(arms.searches[arm].emplace_back(), search.get());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SearchedArms> SearchArms(BenchDevice& device, const Workload& workload,
                                        const Records& knowledge, const ArmsPlan& plan) {
  LR_ASSIGN_OR_RETURN(const Advice all, ReadAdvice(knowledge, workload.task, device.device()));
  LR_ASSIGN_OR_RETURN(const NearestAdvice nearest, CutToNearest(all, knowledge, workload.task));
  SearchedArms arms{.nearest_task = nearest.task};
  // A search may have stopped at a time that has been beaten since. Replaying it costs nothing.
  do {
    arms.best_known_ms = device.BestKnownMs(workload);
    LR_RETURN_IF_ERROR(
        SearchEachSeed(device, workload, {nullptr, &all, &nearest.advice}, plan, arms));
  } while (arms.best_known_ms != device.BestKnownMs(workload));
  if (arms.best_known_ms > 0) return arms;
  return absl::FailedPreconditionError(workload.task.name + " has no correct kernel on record");
}

}  // namespace landrace
