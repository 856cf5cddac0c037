#include "workers/agent.h"

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <thread>

#include "proto/coordinator.grpc.pb.h"
#include "task/task_proto.h"
#include "workers/lease_queue.h"
#include "workers/station.h"

namespace landrace {
namespace {

using AgentClock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using CoordinatorStub = proto::Coordinator::Stub;
using LeaseStage = LeaseQueue::Stage;

double SecondsAfter(AgentClock::time_point start) {
  return std::chrono::duration<double>(AgentClock::now() - start).count();
}

int UsableCores() {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof(cores), &cores) == 0
                        ? CPU_COUNT(&cores)
                        : static_cast<int>(std::thread::hardware_concurrency());
  // More compilers than this only wait for the device.
  return std::clamp(count, 1, 32);
}

// Calls to the coordinator, each retried while it is out of reach. Safe from any thread.
class CoordinatorLink {
 public:
  explicit CoordinatorLink(const AgentOptions& options) : options_(options) {
    // The most that a proto can hold: a task carries its .npy inputs.
    constexpr int kLargestMessage = std::numeric_limits<int>::max();
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(kLargestMessage);
    arguments.SetMaxSendMessageSize(kLargestMessage);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
    arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
    stub_ = proto::Coordinator::NewStub(
        grpc::CreateCustomChannel(options.address, grpc::InsecureChannelCredentials(), arguments));
  }

  // Unavailable once patience has run out, and Cancelled once the link is closed.
  template <typename Request, typename Reply>
  absl::StatusOr<Reply> Call(grpc::Status (CoordinatorStub::*method)(grpc::ClientContext*,
                                                                     const Request&, Reply*),
                             const Request& request, int seconds = 15) {
    for (const auto start = AgentClock::now();; std::this_thread::sleep_for(milliseconds(50))) {
      grpc::ClientContext context;
      context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(seconds));
      if (!Track(context, true)) return absl::CancelledError("stopped");
      Reply reply;
      const grpc::Status status = (*stub_.*method)(&context, request, &reply);
      Track(context, false);
      if (status.ok()) return reply;
      const grpc::StatusCode code = status.error_code();
      if (code != grpc::UNAVAILABLE && code != grpc::DEADLINE_EXCEEDED && code != grpc::CANCELLED) {
        return absl::Status(static_cast<absl::StatusCode>(code), status.error_message());
      }
      if (SecondsAfter(start) > options_.patience_seconds) {
        return absl::UnavailableError(
            fmt::format("the coordinator at {} has been out of reach for {:g} s: {}",
                        options_.address, options_.patience_seconds, status.error_message()));
      }
    }
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (grpc::ClientContext* context : calls_) context->TryCancel();
  }

 private:
  bool Track(grpc::ClientContext& context, bool starting) {
    const std::lock_guard lock(mutex_);
    calls_.erase(&context);
    if (starting && !closed_) calls_.insert(&context);
    return !closed_;
  }

  const AgentOptions& options_;
  std::unique_ptr<CoordinatorStub> stub_;
  std::mutex mutex_;
  std::set<grpc::ClientContext*> calls_;
  bool closed_ = false;
};

// One thread takes leases, which is also the heartbeat; several compile; one measures; one reports.
class Agent {
 public:
  Agent(const AgentOptions& options, const std::atomic<bool>& stop)
      : options_(options),
        stop_(stop),
        compilers_(options.compilers > 0 ? options.compilers : UsableCores()),
        link_(options) {}

  absl::Status Run() {
    LR_ASSIGN_OR_RETURN(
        station_, Station::Open(options_.target, options_.deadlines, [&] { return Ending(); }));
    station_->WarnOfOpenSandbox();
    device_ = station_->device();
    LR_ASSIGN_OR_RETURN(*device_.mutable_ceilings(), station_->MeasureCeilings());

    std::vector<std::thread> threads;
    const auto start = [&](absl::Status (Agent::*loop)()) {
      threads.emplace_back([this, loop] { End((this->*loop)()); });
    };
    start(&Agent::TakeLeases);
    start(&Agent::Measure);
    start(&Agent::Report);
    for (int k = 0; k < compilers_; ++k) start(&Agent::Compile);
    while (!Ending()) std::this_thread::sleep_for(milliseconds(10));
    End(absl::OkStatus());
    queue_.Close();
    link_.Close();
    for (std::thread& thread : threads) thread.join();
    return status_;
  }

 private:
  bool Ending() const { return stop_ || ended_; }

  // The first reason to end is the one that counts.
  void End(const absl::Status& status) {
    if (!ended_.exchange(true)) status_ = status;
  }

  absl::Status Join() {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    proto::JoinRequest request;
    request.set_protocol(proto::PROTOCOL_CURRENT);
    request.set_host(host.data());
    *request.mutable_device() = device_;
    // The coordinator has given up on whatever was taken under an earlier name.
    queue_.Drop([](const HeldLease&) { return true; });
    LR_ASSIGN_OR_RETURN(const proto::JoinReply reply, link_.Call(&CoordinatorStub::Join, request));
    worker_id_ = reply.worker_id();
    return absl::OkStatus();
  }

  absl::Status TakeLeases() {
    LR_RETURN_IF_ERROR(Join());
    while (!Ending()) {
      proto::TakeLeasesRequest request;
      request.set_worker_id(worker_id_);
      // Enough to keep every compiler busy, and the device fed. More would only grow stale.
      request.set_count(queue_.AwaitRoom(compilers_ + 1 + compilers_ / 8, milliseconds(400)));
      for (uint64_t id : queue_.Held(worker_id_)) request.add_held(id);
      const auto reply = link_.Call(&CoordinatorStub::TakeLeases, request);
      if (absl::IsNotFound(reply.status())) {
        LR_RETURN_IF_ERROR(Join());
        continue;
      }
      LR_RETURN_IF_ERROR(reply.status());
      if (reply->finished()) break;
      queue_.Drop([&](const HeldLease& lease) {
        return std::count(reply->cancelled().begin(), reply->cancelled().end(), lease.id) > 0;
      });
      for (const proto::Lease& lease : reply->leases()) LR_RETURN_IF_ERROR(Accept(lease));
      if (reply->leases().empty()) std::this_thread::sleep_for(milliseconds(5));
    }
    return absl::OkStatus();
  }

  absl::Status Accept(const proto::Lease& lease) {
    auto held = std::make_shared<HeldLease>();
    held->id = lease.id();
    held->worker_id = worker_id_;
    held->request = lease.request();
    const auto workload = FetchWorkload(lease.workload());
    // A coordinator that has restarted, or moved on, no longer wants the lease.
    if (absl::IsNotFound(workload.status())) return absl::OkStatus();
    if (absl::IsInvalidArgument(workload.status())) {
      held->outcome = workload.status();
      queue_.Add(held, LeaseStage::kDone);
      return absl::OkStatus();
    }
    LR_ASSIGN_OR_RETURN(held->workload, workload);
    queue_.Add(held, LeaseStage::kWaiting);
    return absl::OkStatus();
  }

  absl::StatusOr<std::shared_ptr<const Workload>> FetchWorkload(const std::string& key) {
    constexpr size_t kMostWorkloads = 64;
    constexpr int kFetchSeconds = 300;
    if (workloads_.contains(key)) return workloads_.at(key);
    proto::GetWorkloadRequest request;
    request.set_workload(key);
    LR_ASSIGN_OR_RETURN(const proto::Workload reply,
                        link_.Call(&CoordinatorStub::GetWorkload, request, kFetchSeconds));
    Workload workload{.key = key, .seed = reply.seed()};
    LR_ASSIGN_OR_RETURN(workload.task, FromProto(reply.task()));
    if (reply.has_anchor()) workload.anchor = reply.anchor();
    if (workloads_.size() >= kMostWorkloads) workloads_.clear();
    return workloads_[key] = std::make_shared<const Workload>(std::move(workload));
  }

  absl::Status Compile() {
    while (const LeaseQueue::Lease lease = queue_.TakeToCompile()) {
      const auto start = AgentClock::now();
      // Stopping a compiler costs a new process, so a short job is left to finish.
      auto compiled = station_->Compile(lease->workload->task, lease->request.kernel(), [&] {
        return Ending() || (lease->dropped && SecondsAfter(start) > 2);
      });
      if (absl::IsCancelled(compiled.status())) continue;
      LR_ASSIGN_OR_RETURN(lease->compiled, std::move(compiled));
      queue_.Advance(lease, LeaseStage::kCompiled);
    }
    return absl::OkStatus();
  }

  static bool EndsTheStation(const absl::Status& status) {
    return absl::IsUnavailable(status) || absl::IsNotFound(status) || absl::IsCancelled(status);
  }

  absl::Status Measure() {
    while (const std::shared_ptr<const Workload> workload = queue_.AwaitWorkload()) {
      // It loads while its first candidates compile. A failure answers all that are held for it.
      absl::Status loaded = station_->Load(*workload);
      if (EndsTheStation(loaded)) return loaded;
      while (const LeaseQueue::Lease lease = queue_.TakeToMeasure(*workload)) {
        lease->outcome =
            loaded.ok() ? station_->Evaluate(*workload, lease->compiled, lease->request) : loaded;
        if (EndsTheStation(lease->outcome.status())) return lease->outcome.status();
        queue_.Advance(lease, LeaseStage::kDone);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Report() {
    while (const LeaseQueue::Lease lease = queue_.TakeToReport()) {
      proto::ReportRequest request;
      request.set_worker_id(lease->worker_id);
      request.set_lease(lease->id);
      if (lease->outcome.ok()) {
        *request.mutable_result() = *lease->outcome;
      } else {
        request.set_workload_error(std::string(lease->outcome.status().message()));
      }
      // After any other failure, the coordinator sees that the lease is no longer held.
      absl::Status status = link_.Call(&CoordinatorStub::Report, request).status();
      if (absl::IsUnavailable(status)) return status;
      queue_.Drop([&](const HeldLease& held) { return &held == lease.get(); });
    }
    return absl::OkStatus();
  }

  const AgentOptions& options_;
  const std::atomic<bool>& stop_;
  const int compilers_;
  CoordinatorLink link_;
  LeaseQueue queue_;
  std::unique_ptr<Station> station_;
  proto::Device device_;
  std::atomic<bool> ended_ = false;
  absl::Status status_;

  // Of the thread that takes leases.
  std::string worker_id_;
  std::map<std::string, std::shared_ptr<const Workload>> workloads_;
};

}  // namespace

absl::Status RunAgent(const AgentOptions& options, const std::atomic<bool>& stop) {
  const absl::Status status = Agent(options, stop).Run();
  return stop && absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace landrace
