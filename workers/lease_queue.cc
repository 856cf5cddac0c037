#include "workers/lease_queue.h"

#include <algorithm>

namespace landrace {

void LeaseQueue::Add(Lease lease, Stage stage) {
  const auto confirms = [](const Lease& one) {
    return one->request.purpose() == proto::PURPOSE_CONFIRM;
  };
  const std::lock_guard lock(mutex_);
  if (draining_) return;
  const auto place = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
    return confirms(lease) && !confirms(entry.lease);
  });
  entries_.insert(place, {std::move(lease), stage});
  changed_.notify_all();
}

void LeaseQueue::Advance(const Lease& lease, Stage stage) {
  const std::lock_guard lock(mutex_);
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& entry) { return entry.lease == lease; });
  if (found == entries_.end()) return;
  found->stage = stage;
  if (stage == Stage::kDone) entries_.splice(entries_.end(), entries_, found);
  changed_.notify_all();
}

void LeaseQueue::Drop(const std::function<bool(const HeldLease&)>& which) {
  const std::lock_guard lock(mutex_);
  entries_.remove_if(
      [&](const Entry& entry) { return entry.lease->dropped = which(*entry.lease); });
  changed_.notify_all();
}

void LeaseQueue::Drain() {
  const std::lock_guard lock(mutex_);
  draining_ = true;
  entries_.remove_if(
      [](const Entry& entry) { return entry.lease->dropped = entry.stage < Stage::kMeasuring; });
}

void LeaseQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

LeaseQueue::Lease LeaseQueue::Take(Stage from, Stage to) {
  for (std::unique_lock lock(mutex_); !closed_; changed_.wait(lock)) {
    for (Entry& entry : entries_) {
      if (entry.stage != from) continue;
      entry.stage = to;
      return entry.lease;
    }
  }
  return nullptr;
}

const LeaseQueue::Entry* LeaseQueue::OldestUnmeasured() const {
  for (const Entry& entry : entries_) {
    if (entry.stage >= Stage::kWaiting && entry.stage < Stage::kMeasuring) return &entry;
  }
  return nullptr;
}

std::shared_ptr<const Workload> LeaseQueue::AwaitWorkload(const std::function<void()>& on_idle) {
  const auto ready = [&] { return closed_ || OldestUnmeasured() != nullptr; };
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::seconds(1), ready)) {
    lock.unlock();
    on_idle();
    lock.lock();
    changed_.wait(lock, ready);
  }
  return closed_ ? nullptr : OldestUnmeasured()->lease->workload;
}

LeaseQueue::Lease LeaseQueue::TakeToMeasure(const Workload& workload) {
  for (std::unique_lock lock(mutex_); !closed_; changed_.wait(lock)) {
    const Entry* oldest = OldestUnmeasured();
    if (oldest == nullptr || oldest->lease->workload->key != workload.key) break;
    for (Entry& entry : entries_) {
      if (entry.stage != Stage::kCompiled || entry.lease->workload->key != workload.key) continue;
      entry.stage = Stage::kMeasuring;
      changed_.notify_all();
      return entry.lease;
    }
  }
  return nullptr;
}

std::vector<uint64_t> LeaseQueue::Held() {
  const std::lock_guard lock(mutex_);
  std::vector<uint64_t> ids;
  for (const Entry& entry : entries_) ids.push_back(entry.lease->id);
  return ids;
}

int LeaseQueue::AwaitRoom(int depth, std::chrono::milliseconds longest) {
  const auto room = [&] {
    if (draining_) return 0;
    return depth -
           static_cast<int>(std::count_if(entries_.begin(), entries_.end(), [](const Entry& entry) {
             return entry.stage < Stage::kMeasuring;
           }));
  };
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, longest, [&] { return closed_ || room() > 0; });
  return std::max(room(), 0);
}

}  // namespace landrace
