#include "coordinator/knowledge_writer.h"

#include <algorithm>
#include <utility>

#include "knowledge/learning.h"
#include "knowledge/runs.h"
#include "knowledge/vector_index.h"

namespace landrace {

KnowledgeWriter::KnowledgeWriter(const Store& store)
    : store_(store),
      settings_(store.state().settings()),
      thread_(&KnowledgeWriter::WriteInBackground, this) {}

KnowledgeWriter::~KnowledgeWriter() { Stop(/*hurry=*/true); }

bool KnowledgeWriter::IsOverdue() const {
  return std::chrono::steady_clock::now() > deadline_.load();
}

void KnowledgeWriter::Stop(bool hurry) {
  deadline_ = std::chrono::steady_clock::now() + std::chrono::seconds(3);
  hurried_ = hurry;
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void KnowledgeWriter::Send(TaskParcel parcel) {
  const std::lock_guard lock(mutex_);
  parcels_.push_back(std::move(parcel));
  due_ = true;
  changed_.notify_all();
}

void KnowledgeWriter::Send(Lessons lessons) {
  const std::lock_guard lock(mutex_);
  lessons_.push_back(std::move(lessons));
  due_ = true;
  changed_.notify_all();
}

bool KnowledgeWriter::AwaitIdle(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return stopping_ || (!due_ && !writing_); });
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
  std::vector<TaskParcel> parcels = std::exchange(parcels_, {});
  for (Lessons& lessons : std::exchange(lessons_, {})) unwritten_.push_back(std::move(lessons));
  lock.unlock();
  for (TaskParcel& parcel : parcels) {
    Mirror& mirror = mirrors_[parcel.task];
    if (parcel.start) {
      *mirror.heading.mutable_definition() = parcel.start->definition();
      *mirror.heading.mutable_binding() = parcel.start->binding();
      mirror.candidates = parcel.start->candidates();
    }
    for (const proto::Candidate& candidate : parcel.candidates) {
      mirror.candidates.Reindex(mirror.candidates.Edit(candidate.id()) = candidate, std::nullopt);
    }
    mirror.candidates.Pack({});
    mirror.unwritten |= parcel.whole;
    mirror.last = parcel.last;
    mirror.wants_review |= parcel.wants_review;
  }
}

absl::Status KnowledgeWriter::WriteTask(Records& records, int task, const Mirror& mirror) {
  LR_ASSIGN_OR_RETURN(const TaskState state,
                      TaskState::Load({}, mirror.heading, mirror.candidates));
  LR_RETURN_IF_ERROR(LearnFromTask(records, store_, settings_.run_id(), task, state,
                                   [this] { return hurried_ && IsOverdue(); }));
  if (!mirror.wants_review) return absl::OkStatus();
  LR_ASSIGN_OR_RETURN(const Lessons lessons,
                      LessonsOfTask(store_, settings_.run_id(), task, state));
  LR_ASSIGN_OR_RETURN(KnowledgeReview review, ReviewSearch(records, lessons));
  const std::lock_guard lock(mutex_);
  review_ = std::move(review);
  return absl::OkStatus();
}

// What it cannot write stays for the next time, and one task's trouble is no other's.
absl::Status KnowledgeWriter::Write(std::chrono::milliseconds patience) {
  if (unwritten_.empty() && std::none_of(mirrors_.begin(), mirrors_.end(),
                                         [](const auto& one) { return one.second.unwritten; })) {
    return absl::OkStatus();
  }
  LR_ASSIGN_OR_RETURN(const auto records, Records::OpenToWrite(settings_.knowledge(), patience));
  for (; !unwritten_.empty(); unwritten_.pop_back()) {
    LR_RETURN_IF_ERROR(Learn(*records, unwritten_.back()).status());
  }
  absl::Status status;
  for (auto& [task, mirror] : mirrors_) {
    if (!mirror.unwritten) continue;
    absl::Status written = WriteTask(*records, task, mirror);
    mirror.unwritten = !written.ok();
    if (written.ok()) mirror.wants_review = false;
    if (absl::IsCancelled(written)) return written;
    status.Update(written);
  }
  std::erase_if(mirrors_, [](const auto& one) { return one.second.last && !one.second.unwritten; });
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
    for (auto& [task, mirror] : mirrors_) {
      if (std::exchange(mirror.wants_review, false)) review_.emplace();
    }
    ++writes_;
    writing_ = false;
    changed_.notify_all();
  }
}

absl::Status KnowledgeWriter::Finish(std::chrono::milliseconds patience) {
  Stop(/*hurry=*/patience.count() == 0);
  Unpack();
  return Write(patience);
}

}  // namespace landrace
