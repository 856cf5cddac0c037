#include "bench/knowledge/nearest.h"

#include <map>
#include <utility>

#include "emitters/recall.h"
#include "knowledge/records.h"
#include "knowledge/vector_index.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

class SingleRecall final : public Emitter {
 public:
  explicit SingleRecall(const SearchView& view) : recall_(MakeRecallEmitter(view)) {}

  std::vector<Arm> Arms() const override { return recall_->Arms(); }
  Emission Propose(const std::string& arm, Rng& rng) override {
    if (std::exchange(asked_, true)) return std::nullopt;
    return recall_->Propose(arm, rng);
  }
  bool UsedUp() const override { return asked_; }

 private:
  std::unique_ptr<Emitter> recall_;
  bool asked_ = false;
};

}  // namespace

absl::StatusOr<NearestAdvice> CutToNearest(const Advice& advice, const Records& records,
                                           const Task& task) {
  std::map<uint64_t, const RecalledRecipe*> fastest;  // By search.
  for (const RecalledRecipe& recalled : advice.recipes) {
    const RecalledRecipe*& best = fastest[recalled.search];
    if (best == nullptr || recalled.recipe.slowdown() < best->recipe.slowdown()) best = &recalled;
  }
  LR_ASSIGN_OR_RETURN(const auto index, OpenWorkloadIndex(records));
  NearestAdvice nearest;
  for (const VectorIndex::Hit& hit :
       index->Within(WorkloadVector(DescribeWorkload(task)), kFarthestWorkload)) {
    double weight = 0;  // Decides between searches of one workload.
    LR_RETURN_IF_ERROR(records.ScanAs<proto::SearchRecord>(
        RecordKey(Shelf::kSearches, {hit.key}), [&](proto::SearchRecord& search) {
          const auto best = fastest.find(search.id());
          if (best == fastest.end() || best->second->weight <= weight) return absl::OkStatus();
          weight = best->second->weight;
          nearest = {search.origin().task(), {.recipes = {*best->second}}};
          return absl::OkStatus();
        }));
    if (weight > 0) break;
  }
  return nearest;
}

std::unique_ptr<Emitter> MakeSingleRecall(const SearchView& view) {
  return std::make_unique<SingleRecall>(view);
}

}  // namespace landrace
