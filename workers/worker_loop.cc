#include "workers/worker_loop.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "workers/fleet/child_worker.h"
#include "workers/fleet/coordinator_link.h"
#include "workers/lease_queue.h"
#include "workers/station.h"
#include "workers/workload_cache.h"

namespace landrace {
namespace {

using WorkerClock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using LeaseStage = LeaseQueue::Stage;

constexpr double kLastReportsSeconds = 2;

double SecondsAfter(WorkerClock::time_point start) {
  return std::chrono::duration<double>(WorkerClock::now() - start).count();
}

// One thread takes leases, which is also the heartbeat; one fetches their workloads; several
// compile; one measures; one reports.
class WorkerLoop {
 public:
  WorkerLoop(const WorkerLoopOptions& options, const std::atomic<bool>& stop)
      : options_(options),
        stop_(stop),
        compilers_(options.compilers > 0 ? options.compilers
                                         : std::min(UsableCores(), kMostCompilers)),
        link_(options.route, options.patience_seconds),
        workloads_(link_) {}

  absl::Status Run() {
    LR_ASSIGN_OR_RETURN(station_, Station::Open(options_.target, options_.deadlines,
                                                [&] { return ended_ || (stop_ && !serving_); }));
    station_->WarnOfOpenSandbox();
    self_.set_protocol(proto::PROTOCOL_CURRENT);
    self_.set_host(HostName());
    self_.set_local(options_.local);
    *self_.mutable_device() = station_->device();
    LR_ASSIGN_OR_RETURN(*self_.mutable_device()->mutable_ceilings(), station_->MeasureCeilings());

    serving_ = true;
    std::vector<std::thread> threads;
    const auto start = [&](absl::Status (WorkerLoop::*loop)()) {
      threads.emplace_back([this, loop] { End((this->*loop)()); });
    };
    for (const auto loop :
         {&WorkerLoop::TakeLeases, &WorkerLoop::Fetch, &WorkerLoop::Measure, &WorkerLoop::Report}) {
      start(loop);
    }
    for (int k = 0; k < compilers_; ++k) start(&WorkerLoop::Compile);
    while (!stop_ && !ended_) Nap();
    Drain();
    End(absl::OkStatus());
    queue_.Close();
    link_.Close();
    if (!dismissed_ && !WorkerId().empty()) link_.Leave(WorkerId());
    for (std::thread& thread : threads) thread.join();
    return status_;
  }

 private:
  // It notices when the whole process has been frozen.
  void Nap() {
    constexpr double kFrozenSeconds = 1;
    std::this_thread::sleep_for(milliseconds(10));
    if (SecondsAfter(awake_) > kFrozenSeconds) thawed_ = WorkerClock::now();
    awake_ = WorkerClock::now();
  }

  void Drain() {
    queue_.Drain();
    const auto start = WorkerClock::now();
    const auto patience = [&] {
      return options_.drain_seconds + (measuring_ ? 0 : kLastReportsSeconds);
    };
    while (!ended_ && !options_.local && !queue_.Held().empty() && SecondsAfter(start) < patience())
      Nap();
  }

  // The first reason to end is the one that counts.
  void End(const absl::Status& status) {
    if (!ended_.exchange(true)) status_ = status;
  }

  std::string WorkerId() {
    const std::lock_guard lock(id_mutex_);
    return worker_id_;
  }

  // What it holds stays, and the coordinator cancels whatever it no longer wants of that.
  absl::Status Join() {
    LR_ASSIGN_OR_RETURN(const proto::JoinReply reply, link_.Join(self_));
    const std::lock_guard lock(id_mutex_);
    worker_id_ = reply.worker_id();
    return absl::OkStatus();
  }

  absl::Status TakeLeases() {
    LR_RETURN_IF_ERROR(Join());
    while (!ended_) {
      proto::TakeLeasesRequest request;
      request.set_worker_id(WorkerId());
      // Enough to keep every compiler busy, and the device fed. More would only grow stale.
      request.set_count(queue_.AwaitRoom(compilers_ + 1 + compilers_ / 8, milliseconds(400)));
      const std::vector<uint64_t> held = queue_.Held();
      request.mutable_held()->Assign(held.begin(), held.end());
      const auto reply = link_.TakeLeases(request);
      if (absl::IsNotFound(reply.status())) {
        LR_RETURN_IF_ERROR(Join());
        continue;
      }
      LR_RETURN_IF_ERROR(reply.status());
      dismissed_ = reply->finished();
      if (dismissed_) break;
      queue_.Drop([&](const HeldLease& lease) {
        return std::count(reply->cancelled().begin(), reply->cancelled().end(), lease.id) > 0;
      });
      for (const proto::Lease& lease : reply->leases()) Accept(lease);
      ++heartbeats_;
      if (reply->leases().empty() && reply->cancelled().empty()) {
        std::this_thread::sleep_for(milliseconds(5));
      }
    }
    return absl::OkStatus();
  }

  void Accept(const proto::Lease& lease) {
    auto held = std::make_shared<HeldLease>();
    held->id = lease.id();
    held->workload_key = lease.workload();
    held->request = lease.request();
    queue_.Add(held, LeaseStage::kUnfetched);
  }

  void Forget(const LeaseQueue::Lease& lease) {
    queue_.Drop([&](const HeldLease& held) { return &held == lease.get(); });
  }

  absl::Status Fetch() {
    while (const LeaseQueue::Lease lease = queue_.TakeToFetch()) {
      const auto workload = workloads_.Get(lease->workload_key);
      if (absl::IsNotFound(workload.status())) {
        Forget(lease);
      } else if (absl::IsInvalidArgument(workload.status())) {
        lease->outcome = workload.status();
        queue_.Advance(lease, LeaseStage::kDone);
      } else {
        LR_ASSIGN_OR_RETURN(lease->workload, workload);
        queue_.Advance(lease, LeaseStage::kWaiting);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Compile() {
    while (const LeaseQueue::Lease lease = queue_.TakeToCompile()) {
      const auto start = WorkerClock::now();
      // Stopping a compiler costs a new process, so a short job is left to finish.
      auto compiled = station_->Compile(lease->workload->task, lease->request.kernel(), [&] {
        return ended_ || (lease->dropped && (stop_ || SecondsAfter(start) > 2));
      });
      if (absl::IsCancelled(compiled.status()) || stop_) continue;
      LR_ASSIGN_OR_RETURN(lease->compiled, std::move(compiled));
      queue_.Advance(lease, LeaseStage::kCompiled);
    }
    return absl::OkStatus();
  }

  static bool EndsTheStation(const absl::Status& status) {
    return absl::IsUnavailable(status) || absl::IsNotFound(status) || absl::IsCancelled(status);
  }

  static bool IsCorrect(const absl::StatusOr<proto::Result>& outcome) {
    return outcome.ok() && outcome->verdict() == proto::VERDICT_CORRECT;
  }

  // A deadline that has passed while this process was frozen is no kernel's fault.
  absl::StatusOr<proto::Result> Evaluate(const Workload& workload, const HeldLease& lease) {
    const auto start = WorkerClock::now();
    absl::StatusOr<proto::Result> outcome =
        station_->Evaluate(workload, lease.compiled, lease.request);
    if (IsCorrect(outcome) || stop_ || (thawed_.load() < start && SecondsAfter(awake_) < 1)) {
      return outcome;
    }
    return station_->Evaluate(workload, lease.compiled, lease.request);
  }

  absl::Status Measure() {
    // Or a worker that waits for the card could hold the very leases that this one waits behind.
    const auto rest = [&] { station_->Rest(); };
    while (const std::shared_ptr<const Workload> workload = queue_.AwaitWorkload(rest)) {
      // It loads while its first candidates compile. A failure answers all that are held for it.
      absl::Status loaded = station_->Load(*workload);
      if (EndsTheStation(loaded)) return loaded;
      while (const LeaseQueue::Lease lease = queue_.TakeToMeasure(*workload)) {
        measuring_ = true;
        lease->outcome = loaded.ok() ? Evaluate(*workload, *lease) : loaded;
        measuring_ = false;
        if (EndsTheStation(lease->outcome.status())) return lease->outcome.status();
        // Slurm signals every process of a job, so the runner's end may have been that.
        if (stop_ && !IsCorrect(lease->outcome)) Forget(lease);
        queue_.Advance(lease, LeaseStage::kDone);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Send(const HeldLease& lease) {
    proto::ReportRequest request;
    request.set_worker_id(WorkerId());
    request.set_lease(lease.id);
    if (lease.outcome.ok()) {
      *request.mutable_result() = *lease.outcome;
    } else {
      request.set_workload_error(std::string(lease.outcome.status().message()));
    }
    return link_.Report(request).status();
  }

  absl::Status Report() {
    while (const LeaseQueue::Lease lease = queue_.TakeToReport()) {
      absl::Status status = Send(*lease);
      if (absl::IsNotFound(status)) {
        // It was taken for lost. Once it has joined again, the result may still be wanted.
        const uint64_t joined = heartbeats_ + 2;
        while (!ended_ && !lease->dropped && heartbeats_ < joined) {
          std::this_thread::sleep_for(milliseconds(10));
        }
        if (!lease->dropped) status = Send(*lease);
      }
      if (absl::IsUnavailable(status)) return status;
      // After any other failure, the coordinator sees that the lease is no longer held.
      Forget(lease);
    }
    return absl::OkStatus();
  }

  const WorkerLoopOptions& options_;
  const std::atomic<bool>& stop_;
  const int compilers_;
  CoordinatorLink link_;
  WorkloadCache workloads_;
  LeaseQueue queue_;
  std::unique_ptr<Station> station_;
  proto::JoinRequest self_;
  absl::Status status_;

  std::atomic<bool> serving_ = false;
  std::atomic<bool> measuring_ = false;
  std::atomic<bool> dismissed_ = false;
  std::atomic<bool> ended_ = false;
  std::atomic<uint64_t> heartbeats_ = 0;
  std::atomic<WorkerClock::time_point> awake_ = WorkerClock::now();
  std::atomic<WorkerClock::time_point> thawed_ = WorkerClock::time_point();
  std::mutex id_mutex_;
  std::string worker_id_;
};

}  // namespace

absl::Status RunWorkerLoop(const WorkerLoopOptions& options, const std::atomic<bool>& stop) {
  const absl::Status status = WorkerLoop(options, stop).Run();
  return stop ? absl::OkStatus() : status;
}

}  // namespace landrace
