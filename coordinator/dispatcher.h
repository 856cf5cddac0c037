// Where the campaign's one thread meets the threads that serve workers. It alone has a lock, so the
// store, the archive and the emitters need none.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/lease_table.h"
#include "proto/coordinator.pb.h"
#include "task/status.h"

namespace landrace {

// The first report on a lease.
struct Answer {
  Job job;
  std::string card;
  proto::ReportRequest report;
};

// What has happened since the campaign last looked.
struct Mail {
  std::vector<Answer> answers;
  std::optional<proto::Device> device;  // Of the workers, once one has joined.
  int serving = 0;                      // Workers that have just been heard from.
};

class Dispatcher {
 public:
  // Only workers with the target and model of `required` may join. What it leaves empty, the first
  // worker decides.
  Dispatcher(proto::Device required, Seconds lease_timeout);

  // The calls of proto/coordinator.proto, from any thread.
  absl::StatusOr<proto::JoinReply> Join(const proto::JoinRequest& request);
  absl::StatusOr<proto::TakeLeasesReply> TakeLeases(const proto::TakeLeasesRequest& request);
  absl::StatusOr<proto::Workload> GetWorkload(const proto::GetWorkloadRequest& request);
  absl::Status Report(const proto::ReportRequest& request);

  // The rest is for the campaign.

  // Waits for an answer or for a worker that asks for work, at most `patience`.
  Mail Collect(Seconds patience);
  // Says that all answers collected so far are durable, which lets their reports return.
  void Acknowledge();

  // Returns the workload's key.
  std::string Publish(const proto::Workload& workload);
  void Offer(const Job& job, const std::string& workload, proto::Request request);
  void CancelAll();

  // Leases that workers are waiting for, beyond those on offer.
  int Demand() const;
  // Jobs that were offered, and are neither cancelled nor collected.
  int Outstanding() const;
  bool HasAnswers() const;

  // Tells workers that no more work will come, and waits at most `patience` until all have heard.
  void Dismiss(Seconds patience);
  // Makes every call fail, and those in progress return.
  void Close();

 private:
  absl::Status Admit(const proto::Device& device);

  mutable std::mutex mutex_;  // Guards all below.
  std::condition_variable for_campaign_;
  std::condition_variable for_takers_;
  std::condition_variable for_reporters_;

  LeaseTable table_;
  proto::Device required_;
  std::optional<proto::Device> device_;
  std::map<std::string, proto::Workload> workloads_;
  std::vector<Answer> answers_;
  // Counts of answers.
  uint64_t received_ = 0;
  uint64_t collected_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t cancellations_ = 0;
  int wanted_ = 0;
  bool news_ = false;
  bool dismissed_ = false;
  bool closed_ = false;
};

}  // namespace landrace
