// Text search by meaning, with an embedder's vectors. They are stored, as they cost time or money.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "knowledge/vector_index.h"
#include "llm/embedder.h"

namespace landrace {

class TextVectors {
 public:
  // Embeds the texts that have no stored vector, or all if another embedder made those. It stores
  // them if the folder's lock is to be had. The embedder must outlive the result.
  static absl::StatusOr<TextVectors> Open(const Records& records, Embedder& embedder,
                                          const std::vector<std::string>& texts);

  // For each text, from 0 for one that is no nearer to the query than an unrelated one, to 1.
  absl::StatusOr<std::vector<double>> Relevance(const std::string& query) const;

 private:
  Embedder* embedder_ = nullptr;
  std::vector<uint64_t> keys_;  // Of the texts.
  std::vector<Embedding> unrelated_;
  std::unique_ptr<VectorIndex> index_;
};

}  // namespace landrace
