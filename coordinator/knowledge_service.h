// The knowledge base's queries over gRPC: both ends.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "llm/embedder.h"
#include "proto/knowledge.pb.h"
#include "task/status.h"

namespace grpc {
class Service;
}

namespace landrace {

// Each answer is from the folder as it is then. The embedder may be null.
std::unique_ptr<grpc::Service> MakeKnowledgeService(std::filesystem::path folder,
                                                    std::unique_ptr<Embedder> embedder);

absl::StatusOr<proto::QueryReply> QueryRemoteKnowledge(const std::string& address,
                                                       const proto::QueryRequest& request);
absl::StatusOr<proto::KnowledgeStats> RemoteKnowledgeStats(const std::string& address);

}  // namespace landrace
