// Turns texts into vectors, through an OpenAI-compatible endpoint.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "task/status.h"

namespace landrace {

using Embedding = std::vector<float>;

class Embedder {
 public:
  virtual ~Embedder() = default;

  virtual std::string name() const = 0;  // "openai:MODEL"
  // One for each text, all of one size, and of length 1 unless all zero. Unavailable may pass; any
  // other error, such as a wrong key, will not. No message holds the key.
  virtual absl::StatusOr<std::vector<Embedding>> Embed(const std::vector<std::string>& texts) = 0;
};

// `name` is "openai:MODEL", or "words" for none, which gives null. What is not given comes from
// LANDRACE_EMBEDDER, and from LANDRACE_EMBEDDER_URL or OPENAI_BASE_URL. The key, if one is needed,
// is LANDRACE_EMBEDDER_KEY, or else the one that a chat model at that server would get.
absl::StatusOr<std::unique_ptr<Embedder>> MakeEmbedder(const std::optional<std::string>& name,
                                                       const std::optional<std::string>& url);

}  // namespace landrace
