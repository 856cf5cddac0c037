#include "workers/fleet/coordinator_link.h"

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>

#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "proto/coordinator.grpc.pb.h"
#include "workers/fleet/certificates.h"
#include "workers/fleet/dial.h"

namespace landrace {

class CoordinatorLink::Calls {
 public:
  using Stub = proto::Coordinator::Stub;
  using Clock = std::chrono::steady_clock;

  Calls(Route route, double patience_seconds)
      : route_(std::move(route)), patience_(patience_seconds) {}

  template <typename Request, typename Reply>
  absl::StatusOr<Reply> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                          Reply*),
                             const Request& request, int seconds = 15) {
    Reply reply;
    LR_RETURN_IF_ERROR(Retry(seconds, [&](Stub& stub, grpc::ClientContext& context) {
      return (stub.*method)(&context, request, &reply);
    }));
    return reply;
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    for (grpc::ClientContext* context : open_) context->TryCancel();
  }

  void Leave(const proto::LeaveRequest& request) {
    const std::lock_guard lock(mutex_);
    if (line_ == nullptr) return;
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
    proto::LeaveReply reply;
    line_->stub->Leave(&context, request, &reply);
  }

 private:
  using Attempt = std::function<grpc::Status(Stub&, grpc::ClientContext&)>;
  struct Line {
    Endpoint endpoint;
    std::unique_ptr<Stub> stub;
  };

  absl::Status Retry(int seconds, const Attempt& attempt) {
    const Clock::time_point start = Clock::now();
    for (int pause_ms = 25;; pause_ms = std::min(2 * pause_ms, 400)) {
      absl::Status status = Try(seconds, attempt);
      if (!absl::IsUnavailable(status)) return status;
      if (Clock::now() - start > patience_) {
        return absl::UnavailableError(
            fmt::format("the coordinator has been out of reach for {:g} s: {}", patience_.count(),
                        std::string(status.message())));
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
    }
  }

  // Unavailable if it is worth another try.
  absl::Status Try(int seconds, const Attempt& attempt) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(seconds));
    LR_ASSIGN_OR_RETURN(const std::shared_ptr<Line> line, Begin(context));
    const grpc::Status status = attempt(*line->stub, context);
    const grpc::StatusCode code = status.error_code();
    const bool unreached =
        code == grpc::UNAVAILABLE || code == grpc::DEADLINE_EXCEEDED || code == grpc::CANCELLED;
    {
      const std::lock_guard lock(mutex_);
      open_.erase(&context);
      if (closed_ && !status.ok()) return absl::CancelledError("stopped");
      doubted_ |= unreached;
      // A connection whose other end has vanished would fail for many minutes.
      if (code == grpc::DEADLINE_EXCEEDED && line_ == line) line_ = nullptr;
    }
    return ExplainCall(line->endpoint, unreached
                                           ? grpc::Status(grpc::UNAVAILABLE, status.error_message())
                                           : status);
  }

  absl::StatusOr<std::shared_ptr<Line>> Begin(grpc::ClientContext& context) {
    const std::lock_guard lock(mutex_);
    if (closed_) return absl::CancelledError("stopped");
    if (line_ == nullptr || (std::exchange(doubted_, false) && LeadsToFolder(route_))) {
      LR_RETURN_IF_ERROR(Redial());
    }
    open_.insert(&context);
    return line_;
  }

  absl::Status Redial() {
    // A token file may have been a pipe, so the endpoint of a plain address is kept.
    if (endpoint_.address.empty() || LeadsToFolder(route_)) {
      absl::StatusOr<Endpoint> found = FindEndpoint(route_);
      if (!found.ok()) line_ = nullptr;
      LR_ASSIGN_OR_RETURN(endpoint_, std::move(found));
    }
    if (line_ != nullptr && line_->endpoint == endpoint_) return absl::OkStatus();
    LR_ASSIGN_OR_RETURN(const auto channel, Dial(endpoint_));
    line_ = std::make_shared<Line>(Line{endpoint_, proto::Coordinator::NewStub(channel)});
    return absl::OkStatus();
  }

  const Route route_;
  const std::chrono::duration<double> patience_;
  std::mutex mutex_;  // Guards those below.
  Endpoint endpoint_;
  std::shared_ptr<Line> line_;
  std::set<grpc::ClientContext*> open_;
  bool doubted_ = false;  // A call has failed since the route was last followed.
  bool closed_ = false;
};

CoordinatorLink::CoordinatorLink(Route route, double patience_seconds)
    : calls_(std::make_unique<Calls>(std::move(route), patience_seconds)) {}

CoordinatorLink::~CoordinatorLink() = default;

absl::StatusOr<proto::JoinReply> CoordinatorLink::Join(const proto::JoinRequest& request) {
  return calls_->Call(&Calls::Stub::Join, request);
}

absl::StatusOr<proto::TakeLeasesReply> CoordinatorLink::TakeLeases(
    const proto::TakeLeasesRequest& request) {
  return calls_->Call(&Calls::Stub::TakeLeases, request);
}

absl::StatusOr<proto::ReportReply> CoordinatorLink::Report(const proto::ReportRequest& request) {
  return calls_->Call(&Calls::Stub::Report, request);
}

absl::StatusOr<proto::Workload> CoordinatorLink::FetchWorkload(const std::string& key) {
  proto::GetWorkloadRequest request;
  request.set_workload(key);
  std::string bytes;
  for (bool more = true; more; request.set_offset(bytes.size())) {
    LR_ASSIGN_OR_RETURN(const proto::WorkloadChunk chunk,
                        calls_->Call(&Calls::Stub::GetWorkloadChunk, request, 60));
    bytes += chunk.data();
    more = !chunk.data().empty() && bytes.size() < chunk.total_bytes();
  }
  proto::Workload workload;
  if (Sha256Hex(bytes) == key && workload.ParseFromString(bytes)) return workload;
  return absl::InvalidArgumentError("the task arrived damaged, or has more than 2 GB");
}

void CoordinatorLink::Close() { calls_->Close(); }

void CoordinatorLink::Leave(const std::string& worker_id) {
  proto::LeaveRequest request;
  request.set_worker_id(worker_id);
  calls_->Leave(request);
}

}  // namespace landrace
