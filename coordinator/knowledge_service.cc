#include "coordinator/knowledge_service.h"

#include <fmt/format.h>
#include <grpcpp/grpcpp.h>

#include <mutex>
#include <utility>

#include "coordinator/grpc_status.h"
#include "knowledge/knowledge_base.h"
#include "knowledge/runs.h"
#include "proto/knowledge_service.grpc.pb.h"
#include "workers/fleet/dial.h"

namespace landrace {
namespace {

class KnowledgeService final : public proto::Knowledge::Service {
 public:
  KnowledgeService(std::filesystem::path folder, std::unique_ptr<Embedder> embedder)
      : folder_(std::move(folder)), embedder_(std::move(embedder)) {}

  grpc::Status Query(grpc::ServerContext* /*context*/, const proto::QueryRequest* request,
                     proto::QueryReply* reply) override {
    const std::lock_guard lock(mutex_);
    if (const absl::Status status = Refresh(); !status.ok()) return ToGrpc(status);
    return ToGrpc(base_->Query(*request), reply);
  }

  grpc::Status Stats(grpc::ServerContext* /*context*/, const proto::StatsRequest* /*request*/,
                     proto::KnowledgeStats* reply) override {
    CatchUp();
    const absl::StatusOr<std::unique_ptr<Records>> records = Records::OpenToRead(folder_);
    return records.ok() ? ToGrpc((*records)->CheckedStats(), reply) : ToGrpc(records.status());
  }

 private:
  void CatchUp() const { LearnFromAbandonedRuns(folder_, std::chrono::seconds(0)).IgnoreError(); }

  absl::Status Refresh() {
    CatchUp();
    std::string stamp = Records::Stamp(folder_);
    if (base_ != nullptr && stamp == stamp_) return absl::OkStatus();
    base_.reset();
    LR_ASSIGN_OR_RETURN(base_, KnowledgeBase::Open(folder_, embedder_.get()));
    stamp_ = std::move(stamp);
    return absl::OkStatus();
  }

  const std::filesystem::path folder_;
  const std::unique_ptr<Embedder> embedder_;
  std::mutex mutex_;
  std::string stamp_;
  std::unique_ptr<KnowledgeBase> base_;
};

template <typename Request, typename Reply>
absl::StatusOr<Reply> CallKnowledge(
    const Endpoint& endpoint,
    grpc::Status (proto::Knowledge::Stub::*call)(grpc::ClientContext*, const Request&, Reply*),
    const Request& request) {
  LR_ASSIGN_OR_RETURN(const std::shared_ptr<grpc::Channel> channel, Dial(endpoint));
  proto::Knowledge::Stub stub(channel);
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(5));
  Reply reply;
  const grpc::Status status = (stub.*call)(&context, request, &reply);
  if (status.ok()) return reply;
  if (status.error_code() != grpc::StatusCode::UNIMPLEMENTED) return ExplainCall(endpoint, status);
  return absl::UnimplementedError(fmt::format("{}: it has no knowledge base", endpoint.address));
}

}  // namespace

std::unique_ptr<grpc::Service> MakeKnowledgeService(std::filesystem::path folder,
                                                    std::unique_ptr<Embedder> embedder) {
  return std::make_unique<KnowledgeService>(std::move(folder), std::move(embedder));
}

absl::StatusOr<proto::QueryReply> QueryRemoteKnowledge(const Endpoint& endpoint,
                                                       const proto::QueryRequest& request) {
  return CallKnowledge(endpoint, &proto::Knowledge::Stub::Query, request);
}

absl::StatusOr<proto::KnowledgeStats> RemoteKnowledgeStats(const Endpoint& endpoint) {
  return CallKnowledge(endpoint, &proto::Knowledge::Stub::Stats, proto::StatsRequest());
}

}  // namespace landrace
