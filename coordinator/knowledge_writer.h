// The thread that writes a run's lessons. It works on copies, which it is sent piece by piece.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "archive/store.h"
#include "knowledge/review.h"

namespace landrace {

// What has changed in a task since its last parcel.
struct TaskParcel {
  int task = 0;
  std::optional<TaskState> start;            // In the first, in place of all that came before.
  std::vector<proto::Candidate> candidates;  // With no gap in their ids, if they are new.
  bool whole = true;  // Otherwise it is only put away, and the task is not written.
  bool last = false;
  bool wants_review = false;
};

// Safe from any thread.
class KnowledgeWriter {
 public:
  // Of the store, the thread reads only the folder and the log.
  explicit KnowledgeWriter(const Store& store);
  ~KnowledgeWriter();

  void Send(TaskParcel parcel);
  void Send(Lessons lessons);

  // Whether it has tried all that it was sent, within this time.
  bool AwaitIdle(std::chrono::milliseconds patience);
  // Whether it has been idle for ten times as long as its last write took.
  bool IsRested();
  // Differs after each write.
  int64_t writes();
  // Once the parcel that asked for it has been tried. It is empty if that failed.
  std::optional<KnowledgeReview> TakeReview();
  // Stops the thread, and waits this long for the lock, to write what is left. With no patience,
  // the writing too gets only a few seconds.
  absl::Status Finish(std::chrono::milliseconds patience);

 private:
  struct Mirror {
    proto::TaskRecord heading;  // The definition and the binding.
    CandidateTable candidates;
    bool unwritten = false;
    bool last = false;
    bool wants_review = false;
  };

  void WriteInBackground();
  void Stop(bool hurry);
  bool IsOverdue() const;
  void Unpack();
  absl::Status Write(std::chrono::milliseconds patience);
  absl::Status WriteTask(Records& records, int task, const Mirror& mirror);

  const Store& store_;
  const proto::Settings settings_;

  // The thread's own, until it stops.
  std::map<int, Mirror> mirrors_;
  std::vector<Lessons> unwritten_;

  std::atomic<std::chrono::steady_clock::time_point> deadline_ =
      std::chrono::steady_clock::time_point::max();
  std::atomic<bool> hurried_ = false;  // The deadline is for its own run too, and not only others.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<TaskParcel> parcels_;
  std::vector<Lessons> lessons_;
  std::optional<KnowledgeReview> review_;
  int64_t writes_ = 0;
  std::chrono::steady_clock::time_point rested_at_;
  bool due_ = true;  // There is something to try, if only other runs' notes.
  bool writing_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace landrace
