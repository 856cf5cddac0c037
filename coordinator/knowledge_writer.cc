#include "coordinator/knowledge_writer.h"

#include <algorithm>
#include <utility>

#include "knowledge/learning.h"
#include "knowledge/runs.h"
#include "knowledge/starter.h"
#include "knowledge/vector_index.h"

namespace landrace {

KnowledgeWriter::KnowledgeWriter(const Store& store)
    : store_(store),
      settings_(store.state().settings()),
      starter_due_(!settings_.no_starter()),
      thread_(&KnowledgeWriter::WriteInBackground, this) {}

KnowledgeWriter::~KnowledgeWriter() { Stop(/*hurry=*/true); }

bool KnowledgeWriter::IsOverdue() const {
  return std::chrono::steady_clock::now() > deadline_.load();
}

void KnowledgeWriter::Stop(bool hurry) {
  deadline_ =
      std::min(deadline_.load(), std::chrono::steady_clock::now() + std::chrono::seconds(3));
  hurried_ = hurry;
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void KnowledgeWriter::Replace(Parcels& parcels, int task, TaskParcel parcel) {
  if (const auto earlier = parcels.extract(task)) {
    parcel.wants_review |= earlier.mapped().wants_review;
  }
  parcels.emplace(task, std::move(parcel));
}

void KnowledgeWriter::Wake() {
  const std::lock_guard lock(mutex_);
  due_ = true;
  changed_.notify_all();
}

void KnowledgeWriter::Send(int task, TaskParcel parcel) {
  const std::lock_guard lock(mutex_);
  Replace(parcels_, task, std::move(parcel));
  due_ = true;
  changed_.notify_all();
}

void KnowledgeWriter::Send(Lessons lessons) {
  const std::lock_guard lock(mutex_);
  lessons_.push_back(std::move(lessons));
  due_ = true;
  changed_.notify_all();
}

bool KnowledgeWriter::IsIdle() {
  const std::lock_guard lock(mutex_);
  return stopping_ || (!due_ && !writing_);
}

bool KnowledgeWriter::IsRested() {
  const std::lock_guard lock(mutex_);
  return !due_ && !writing_ && std::chrono::steady_clock::now() >= rested_at_;
}

int64_t KnowledgeWriter::writes() {
  const std::lock_guard lock(mutex_);
  return writes_;
}

std::optional<KnowledgeReview> KnowledgeWriter::TakeReview() {
  const std::lock_guard lock(mutex_);
  return std::exchange(review_, std::nullopt);
}

void KnowledgeWriter::Unpack() {
  std::unique_lock lock(mutex_);
  Parcels parcels = std::exchange(parcels_, {});
  for (Lessons& lessons : std::exchange(lessons_, {})) unwritten_.push_back(std::move(lessons));
  lock.unlock();
  for (auto& [task, parcel] : parcels) Replace(unwritten_tasks_, task, std::move(parcel));
}

absl::Status KnowledgeWriter::WriteTask(Records& records, int task, const TaskParcel& parcel) {
  const TaskState& state = parcel.state;
  LR_RETURN_IF_ERROR(LearnFromTask(records, store_, settings_.run_id(), task, state,
                                   [this] { return hurried_ && IsOverdue(); }));
  if (!parcel.wants_review) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const Lessons lessons,
                      LessonsOfTask(store_, settings_.run_id(), task, state));
  LR_ASSIGN_OR_RETURN(KnowledgeReview review, ReviewSearch(records, lessons));
  const std::lock_guard lock(mutex_);
  review_ = std::move(review);
  return absl::OkStatus();
}

// What it cannot write stays for the next time, and one task's trouble is no other's.
absl::Status KnowledgeWriter::Write(std::chrono::milliseconds patience) {
  if (starter_due_) LR_RETURN_IF_ERROR(ImportStarterIfNew(settings_.knowledge(), patience));
  starter_due_ = false;
  if (unwritten_.empty() && unwritten_tasks_.empty()) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(settings_.knowledge(), patience));
  for (; !unwritten_.empty(); unwritten_.pop_back()) {
    LR_RETURN_IF_ERROR(Learn(*records, unwritten_.back()).status());
  }
  absl::Status status;
  for (auto next = unwritten_tasks_.begin(); next != unwritten_tasks_.end();) {
    absl::Status written = WriteTask(*records, next->first, next->second);
    if (absl::IsCancelled(written)) return written;
    next = written.ok() ? unwritten_tasks_.erase(next) : std::next(next);
    status.Update(written);
  }
  status.Update(OpenWorkloadIndex(*records).status());
  return status;
}

void KnowledgeWriter::WriteInBackground() {
  constexpr std::chrono::seconds kPatience(1);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return due_ || stopping_; });
    if (stopping_) return;
    due_ = false;
    writing_ = true;
    lock.unlock();
    const auto began = std::chrono::steady_clock::now();
    Unpack();
    // Whatever fails here is tried again, and Finish reports it.
    Write(kPatience).IgnoreError();
    LearnFromAbandonedRuns(settings_.knowledge(), kPatience, [this] {
      return IsOverdue();
    }).IgnoreError();
    const auto ended = std::chrono::steady_clock::now();
    lock.lock();
    rested_at_ = std::max(rested_at_, ended + 10 * (ended - began));
    for (auto& [task, parcel] : unwritten_tasks_) {
      if (std::exchange(parcel.wants_review, false)) review_.emplace();
    }
    ++writes_;
    writing_ = false;
  }
}

absl::Status KnowledgeWriter::Finish(std::chrono::milliseconds patience) {
  Stop(/*hurry=*/patience.count() == 0);
  Unpack();
  return Write(patience);
}

}  // namespace landrace
