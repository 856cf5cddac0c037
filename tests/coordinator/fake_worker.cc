#include "tests/coordinator/fake_worker.h"

#include <grpcpp/grpcpp.h>
#include <gtest/gtest.h>

#include "archive/content_hash.h"
#include "proto/coordinator.grpc.pb.h"
#include "tests/archive/made_up_runs.h"
#include "workers/fleet/dial.h"

namespace landrace {

struct FakeWorker::Connection {
  using Stub = proto::Coordinator::Stub;

  template <typename Request, typename Reply>
  absl::StatusOr<Reply> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                          Reply*),
                             const Request& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
    Reply reply;
    const grpc::Status status = ((*stub).*method)(&context, request, &reply);
    if (status.ok()) return reply;
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }

  std::unique_ptr<Stub> stub;
};

proto::Result FakeResult(const proto::Request& request) {
  const uint64_t hash = ContentHash(request.kernel().source());
  proto::Result result = MadeUpResult(1 + static_cast<double>(hash % 1009) / 1009,
                                      static_cast<int>(hash >> 62), 0.001);
  result.mutable_features()->set_binary_hash(hash);
  return result;
}

FakeWorker::FakeWorker(const std::string& address) : connection_(std::make_unique<Connection>()) {
  connection_->stub = proto::Coordinator::NewStub(Dial({address}).value());
}

FakeWorker::~FakeWorker() = default;

absl::Status FakeWorker::Join(const proto::Device& device, int protocol) {
  proto::JoinRequest request;
  request.set_protocol(protocol);
  *request.mutable_device() = device;
  LR_ASSIGN_OR_RETURN(const auto reply, connection_->Call(&Connection::Stub::Join, request));
  id_ = reply.worker_id();
  return absl::OkStatus();
}

absl::StatusOr<proto::TakeLeasesReply> FakeWorker::Take(int count,
                                                        const std::vector<uint64_t>& held) {
  proto::TakeLeasesRequest request;
  request.set_worker_id(id_);
  request.set_count(count);
  request.mutable_held()->Assign(held.begin(), held.end());
  return connection_->Call(&Connection::Stub::TakeLeases, request);
}

proto::Lease FakeWorker::TakeOne() {
  for (int attempt = 0; attempt < 60; ++attempt) {
    const proto::TakeLeasesReply reply = Take(1).value();
    if (!reply.leases().empty()) return reply.leases(0);
  }
  ADD_FAILURE() << "no lease came";
  return {};
}

absl::StatusOr<proto::Workload> FakeWorker::GetWorkload(const std::string& key) {
  proto::GetWorkloadRequest request;
  request.set_workload(key);
  return connection_->Call(&Connection::Stub::GetWorkload, request);
}

absl::Status FakeWorker::Send(proto::ReportRequest request, uint64_t lease) {
  request.set_worker_id(id_);
  request.set_lease(lease);
  return connection_->Call(&Connection::Stub::Report, request).status();
}

absl::Status FakeWorker::Report(uint64_t lease, const proto::Result& result) {
  proto::ReportRequest request;
  *request.mutable_result() = result;
  return Send(request, lease);
}

absl::Status FakeWorker::ReportWorkloadError(uint64_t lease, const std::string& error) {
  proto::ReportRequest request;
  request.set_workload_error(error);
  return Send(request, lease);
}

std::vector<proto::Request> FakeWorker::Serve(
    const std::function<proto::Result(const proto::Request&)>& evaluate) {
  std::vector<proto::Request> requests;
  for (auto reply = Take(4); reply.ok() && !reply->finished(); reply = Take(4)) {
    for (const proto::Lease& lease : reply->leases()) {
      requests.push_back(lease.request());
      proto::Result result = evaluate(lease.request());
      result.set_confirmed(lease.request().purpose() == proto::PURPOSE_CONFIRM);
      Report(lease.id(), result).IgnoreError();
    }
  }
  return requests;
}

}  // namespace landrace
