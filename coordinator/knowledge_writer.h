// The thread that writes a run's lessons. It works on copies of the tasks' states.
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

// A task as it stands. It shares the packed candidates with the run, and replaces earlier parcels.
struct TaskParcel {
  TaskState state;
  bool wants_review = false;
};

// Safe from any thread.
class KnowledgeWriter {
 public:
  // Of the store, the thread reads only the folder and the log.
  explicit KnowledgeWriter(const Store& store);
  ~KnowledgeWriter();

  // Has it import the starter pack, if that is due, and take in any abandoned runs, as it does
  // with all that it is sent.
  void Wake();
  void Send(int task, TaskParcel parcel);
  void Send(Lessons lessons);

  // Whether it has tried all that it was sent, or has stopped.
  bool IsIdle();
  // Whether it has been idle for ten times as long as its last write took.
  bool IsRested();
  // Differs after each write.
  int64_t writes();
  // Once the parcel that asked for it has been tried. It is empty if that failed.
  std::optional<KnowledgeReview> TakeReview();
  // Stops the thread, and waits this long for the lock, to write what is left. With no patience,
  // the writing too gets only a few seconds. More may be sent for a further call.
  absl::Status Finish(std::chrono::milliseconds patience);

 private:
  using Parcels = std::map<int, TaskParcel>;

  static void Replace(Parcels& parcels, int task, TaskParcel parcel);
  void WriteInBackground();
  void Stop(bool hurry);
  bool IsOverdue() const;
  void Unpack();
  absl::Status Write(std::chrono::milliseconds patience);
  absl::Status WriteTask(Records& records, int task, const TaskParcel& parcel);

  const Store& store_;
  const proto::Settings settings_;

  // The thread's own, until it stops.
  bool starter_due_;
  Parcels unwritten_tasks_;
  std::vector<Lessons> unwritten_;

  std::atomic<std::chrono::steady_clock::time_point> deadline_ =
      std::chrono::steady_clock::time_point::max();
  std::atomic<bool> hurried_ = false;  // The deadline is for its own run too, and not only others.

  std::mutex mutex_;
  std::condition_variable changed_;
  Parcels parcels_;
  std::vector<Lessons> lessons_;
  std::optional<KnowledgeReview> review_;
  int64_t writes_ = 0;
  std::chrono::steady_clock::time_point rested_at_;
  bool due_ = false;  // There is something to try, if only other runs' notes.
  bool writing_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace landrace
