#include "workers/workload_cache.h"

#include <algorithm>
#include <utility>

#include "task/task_proto.h"

namespace landrace {

absl::StatusOr<std::shared_ptr<const Workload>> WorkloadCache::Get(const std::string& key) {
  constexpr size_t kMostWorkloads = 256;
  constexpr size_t kMostBytes = size_t{1} << 30;
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(kept_.begin(), kept_.end(),
                                  [&](const Kept& kept) { return kept.workload->key == key; });
  if (found != kept_.end()) {
    kept_.splice(kept_.begin(), kept_, found);
    return found->workload;
  }
  LR_ASSIGN_OR_RETURN(const proto::Workload fetched, link_.FetchWorkload(key));
  Workload workload{.key = key, .seed = fetched.seed()};
  LR_ASSIGN_OR_RETURN(workload.task, FromProto(fetched.task()));
  if (fetched.has_anchor()) workload.anchor = fetched.anchor();
  kept_.push_front({std::make_shared<const Workload>(std::move(workload)), fetched.ByteSizeLong()});
  bytes_ += kept_.front().bytes;
  for (; kept_.size() > 1 && (kept_.size() > kMostWorkloads || bytes_ > kMostBytes);
       kept_.pop_back()) {
    bytes_ -= kept_.back().bytes;
  }
  return kept_.front().workload;
}

}  // namespace landrace
