// The knowledge base's queries over gRPC: both ends.
#pragma once

#include <filesystem>
#include <memory>

#include "llm/embedder.h"
#include "proto/knowledge.pb.h"
#include "task/status.h"
#include "workers/fleet/access.h"

namespace grpc {
class Service;
}

namespace landrace {

// Each answer is from the folder as it is then. The embedder may be null.
std::unique_ptr<grpc::Service> MakeKnowledgeService(std::filesystem::path folder,
                                                    std::unique_ptr<Embedder> embedder);

absl::StatusOr<proto::QueryReply> QueryRemoteKnowledge(const Endpoint& endpoint,
                                                       const proto::QueryRequest& request);
absl::StatusOr<proto::KnowledgeStats> RemoteKnowledgeStats(const Endpoint& endpoint);

}  // namespace landrace
