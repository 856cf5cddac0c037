#include "coordinator/campaign.h"

#include <algorithm>
#include <utility>

#include "coordinator/best_file.h"
#include "coordinator/knowledge_link.h"
#include "coordinator/suitability.h"
#include "emitters/calls/llm_link.h"
#include "task/task_proto.h"

namespace landrace {
namespace {

int64_t BestId(const TaskState& state) {
  const proto::Candidate* best = state.Best();
  return best == nullptr ? 0 : best->id();
}

}  // namespace

Campaign::Campaign(Store& store, CampaignOptions options)
    : store_(store), options_(std::move(options)) {
  const auto& tasks = store.state().tasks();
  if (options_.errand == nullptr) {
    for (int index = 0; index < std::ssize(tasks); ++index) {
      if (!tasks[index].finished()) queued_.insert(index);
    }
    return;
  }
  queued_.insert(options_.errand->task);
  if (!tasks.at(options_.errand->task).stopped()) return;
  proto::Event event;
  event.set_task(options_.errand->task);
  event.mutable_reopen();
  Stop(store.Append(event));
}

Site* Campaign::Open(int index, const proto::Device& device) {
  const TaskState& state = store_.state().tasks()[index];
  absl::StatusOr<Task> task = FromProto(state.definition().task());
  Stop(task.status());
  if (!status_.ok()) return nullptr;
  queued_.erase(index);
  const SearchSupplies supplies{store_, options_.knowledge, options_.llm, options_.errand};
  Site& site = sites_.try_emplace(index, *this, index, supplies, *std::move(task)).first->second;
  site.model = ModelKey(device);
  site.on_file = BestId(state);
  Stop(site.search.Start(device));
  return status_.ok() ? &site : nullptr;
}

bool Campaign::MayOpen() const {
  constexpr int kMostLeftWaiting = 4;
  return !queued_.empty() && std::count_if(sites_.begin(), sites_.end(), [](const auto& entry) {
                               return entry.second.crew.empty() && entry.second.search.OnlyWaits();
                             }) < kMostLeftWaiting;
}

void Campaign::Advance(Site& site) {
  if (!status_.ok()) return;
  Stop(site.search.Advance());
  TendBestFile(site);
}

// A file takes two syncs, for which all workers wait. So among many tasks a new leader waits its
// turn, unless the kernel on file has been struck out.
void Campaign::TendBestFile(Site& site) {
  constexpr size_t kFewSites = 8;
  constexpr int kRestForEachWrite = 50;
  const TaskState& state = site.search.state();
  if (site.on_file == BestId(state)) return;
  const auto began = std::chrono::steady_clock::now();
  const bool struck = site.on_file != 0 && !state.Find(site.on_file)->has_search();
  if (sites_.size() > kFewSites && began < next_best_file_ && !struck) return;
  site.on_file = BestId(state);
  Stop(KeepBestFile(store_, state));
  next_best_file_ = began + kRestForEachWrite * (std::chrono::steady_clock::now() - began);
}

void Campaign::Close(Site& site) {
  const int index = site.index;
  const TaskState& state = site.search.state();
  if (!state.finished()) Stop(site.search.Pause());
  if (site.on_file != BestId(state)) Stop(KeepBestFile(store_, state));
  Commit().IgnoreError();
  if (state.finished() && options_.watch) options_.watch({index, site.search.search_seconds()});
  sites_.erase(index);
  if (options_.knowledge != nullptr) options_.knowledge->EndTask(index);
}

absl::Status Campaign::Commit() {
  absl::Status status = store_.Commit();
  Stop(status);
  return status;
}

absl::Status Campaign::TendModels() {
  LR_RETURN_IF_ERROR(options_.llm->Tend());
  if (options_.knowledge != nullptr) LR_RETURN_IF_ERROR(options_.knowledge->Reflect(*options_.llm));
  const bool all_wait = !sites_.empty() && !MayOpen() &&
                        std::all_of(sites_.begin(), sites_.end(), [](const auto& entry) {
                          return entry.second.search.OnlyWaits();
                        });
  return all_wait ? options_.llm->CheckPatience() : absl::OkStatus();
}

void Campaign::Tend() {
  if (!status_.ok()) return;
  if (options_.llm != nullptr) Stop(TendModels());
  if (options_.knowledge != nullptr) {
    for (const auto& [index, site] : sites_) options_.knowledge->Tend(index);
  }
  if (!options_.watch) return;
  if (!sites_.empty()) {
    const Site& first = sites_.begin()->second;
    options_.watch({first.index, first.search.search_seconds(), crew,
                    static_cast<int>(sites_.size()) - 1,
                    options_.llm != nullptr && first.search.OnlyWaits()});
  } else if (!queued_.empty()) {
    options_.watch({.task = *queued_.begin()});
  }
}

bool Campaign::Conclude() {
  if (!sites_.empty() || (status_.ok() && !queued_.empty())) return false;
  if (status_.ok() && options_.llm != nullptr) {
    Stop(TendModels());
    if (status_.ok() && options_.llm->Draining()) return false;
  }
  Commit().IgnoreError();
  return over_ = true;
}

}  // namespace landrace
