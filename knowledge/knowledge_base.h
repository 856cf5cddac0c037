// Answers queries: for people, for other programs, and for prompts.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "knowledge/catalogue.h"
#include "knowledge/query_sizes.h"
#include "knowledge/text_vectors.h"

namespace landrace {

// It sees the folder as it was when opened, beside any writer. For one thread at a time.
class KnowledgeBase {
 public:
  // The embedder may be null, and otherwise outlives the result.
  static absl::StatusOr<std::unique_ptr<KnowledgeBase>> Open(const std::filesystem::path& folder,
                                                             Embedder* embedder);

  // With neither a text nor a workload, every insight that passes the filters is relevant. An
  // embedder that is down for now leaves a warning, and a search by words alone.
  absl::StatusOr<proto::QueryReply> Query(const proto::QueryRequest& request);

 private:
  std::vector<double> Similarities(const proto::QueryRequest& request,
                                   const QuerySizes& sizes) const;
  absl::StatusOr<std::vector<double>> Meanings(const std::string& text, proto::QueryReply& reply);
  absl::StatusOr<proto::Finding> Report(const Catalogue::Entry& entry,
                                        const proto::QueryRequest& request) const;

  std::unique_ptr<Records> records_;
  std::unique_ptr<VectorIndex> workloads_;
  Overlay overlay_;
  Catalogue catalogue_;
  Embedder* embedder_ = nullptr;
  std::optional<TextVectors> text_vectors_;  // From the first query that needs them.
};

// InvalidArgument for a request that makes no sense.
absl::Status CheckQuery(const proto::QueryRequest& request);

}  // namespace landrace
