#include "llm/embedder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "llm/http.h"
#include "llm/providers.h"

namespace landrace {
namespace {

constexpr size_t kTextsInACall = 32;  // Servers refuse larger batches from various sizes on.
constexpr size_t kLongestText = 500;  // Bytes, as small models take 512 tokens.
constexpr int kEmbeddingTimeoutSeconds = 120;

std::string FromEnvironment(std::initializer_list<const char*> names,
                            const std::string& otherwise) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && value[0] != 0) return value;
  }
  return otherwise;
}

// Servers put it under "error", at the top, or in a list of one.
std::string ProviderMessage(const std::string& body) {
  nlohmann::json json = nlohmann::json::parse(body, nullptr, false);
  if (json.is_array() && !json.empty()) json = nlohmann::json(json[0]);
  if (json.is_object() && json.contains("error")) json = nlohmann::json(json["error"]);
  if (json.is_object() && json.contains("message")) json = nlohmann::json(json["message"]);
  return json.is_string() ? json.get<std::string>() : body;
}

// Nothing unless the reply has `count` vectors of numbers.
std::optional<std::vector<Embedding>> ReadEmbeddings(const std::string& body, size_t count) {
  std::vector<Embedding> vectors(count);
  try {
    const nlohmann::json json = nlohmann::json::parse(body);
    size_t position = 0;
    for (const nlohmann::json& entry : json.at("data")) {
      const size_t index = entry.value("index", position++);
      if (index >= count) return std::nullopt;
      entry.at("embedding").get_to(vectors[index]);
    }
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
  for (Embedding& vector : vectors) {
    const double length =
        std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
    if (vector.empty() || !std::isfinite(length)) return std::nullopt;
    for (float& value : vector) value = length > 0 ? static_cast<float>(value / length) : 0;
  }
  return vectors;
}

class OpenAiEmbedder final : public Embedder {
 public:
  OpenAiEmbedder(std::string model, std::string url, std::string key_variable, std::string key)
      : model_(std::move(model)),
        url_(std::move(url)),
        key_variable_(std::move(key_variable)),
        key_(std::move(key)) {}

  std::string name() const override { return "openai:" + model_; }

  absl::StatusOr<std::vector<Embedding>> Embed(const std::vector<std::string>& texts) override {
    std::vector<Embedding> vectors;
    for (size_t first = 0; first < texts.size(); first += kTextsInACall) {
      LR_ASSIGN_OR_RETURN(
          std::vector<Embedding> more,
          Call(std::span(texts).subspan(first, std::min(kTextsInACall, texts.size() - first))));
      for (Embedding& vector : more) {
        if (!vectors.empty() && vector.size() != vectors[0].size()) {
          return Failure(absl::StatusCode::kDataLoss, "gave vectors of different sizes", "");
        }
        vectors.push_back(std::move(vector));
      }
    }
    return vectors;
  }

 private:
  absl::Status Failure(absl::StatusCode code, const std::string& what, std::string detail) const {
    constexpr size_t kLongestDetail = 300;
    if (!key_.empty()) detail = absl::StrReplaceAll(detail, {{key_, "[the key]"}});
    return {code, fmt::format("the embedder {} {}{}{}", name(), what, detail.empty() ? "" : ": ",
                              detail.substr(0, kLongestDetail))};
  }

  absl::StatusOr<std::vector<Embedding>> Call(std::span<const std::string> texts) const {
    nlohmann::json request = {{"model", model_}, {"encoding_format", "float"}};
    for (const std::string& text : texts) {
      request["input"].push_back(text.empty() ? " " : text.substr(0, kLongestText));
    }
    std::vector<std::string> headers;
    if (!key_.empty()) headers.push_back("Authorization: Bearer " + key_);
    const HttpReply reply = PostJson(
        url_, headers, request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
        kEmbeddingTimeoutSeconds);
    if (reply.status == 0)
      return Failure(absl::StatusCode::kUnavailable, "did not answer", reply.body);
    if (reply.status / 100 == 2) {
      if (auto vectors = ReadEmbeddings(reply.body, texts.size())) return *std::move(vectors);
      return Failure(absl::StatusCode::kDataLoss, "did not give a vector for each text",
                     ProviderMessage(reply.body));
    }
    return Failure(
        IsPassing(reply) ? absl::StatusCode::kUnavailable : absl::StatusCode::kFailedPrecondition,
        fmt::format("answered {}{}", reply.status,
                    reply.status == 401 ? " (check " + key_variable_ + ")" : ""),
        ProviderMessage(reply.body));
  }

  const std::string model_;
  const std::string url_;
  const std::string key_variable_;
  const std::string key_;
};

// Its own if that is set, and otherwise the one that a chat model at this server would get, so that
// no provider's key goes to another's server. `origin` is empty for the provider's usual one.
std::string EmbedderKeyVariable(const std::string& name, const std::string& origin) {
  constexpr const char* kOwn = "LANDRACE_EMBEDDER_KEY";
  if (!FromEnvironment({kOwn}, "").empty()) return kOwn;
  proto::ModelSettings settings;
  settings.set_name(name);
  settings.set_url(origin);
  const absl::StatusOr<ModelAddress> address = AddressOf(settings);
  return address.ok() && !address->key_variable.empty() ? address->key_variable : kOwn;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Embedder>> MakeEmbedder(const std::optional<std::string>& name,
                                                       const std::optional<std::string>& url) {
  const std::string prefix = "openai:";
  const std::string chosen = name.value_or(FromEnvironment({"LANDRACE_EMBEDDER"}, "words"));
  if (chosen == "words") {
    if (!url) return nullptr;
    return absl::InvalidArgumentError("--embedder-url needs --embedder openai:MODEL");
  }
  if (!chosen.starts_with(prefix) || chosen == prefix) {
    return absl::InvalidArgumentError(
        fmt::format("an embedder is 'words' or 'openai:MODEL', not '{}'", chosen));
  }
  const std::string own_url = url.value_or(FromEnvironment({"LANDRACE_EMBEDDER_URL"}, ""));
  const bool is_own = url || !own_url.empty();
  std::string base =
      is_own ? own_url : FromEnvironment({"OPENAI_BASE_URL"}, "https://api.openai.com/v1");
  const std::optional<UrlParts> parts = ParseUrl(base);
  if (!parts) {
    return absl::InvalidArgumentError(
        "the embedder's URL must start with http:// or https://, and name a host");
  }
  base.resize(std::min(base.find('?'), base.size()));
  while (base.ends_with('/')) base.pop_back();
  if (!base.ends_with("/embeddings")) base += "/embeddings";
  if (!parts->query.empty()) base += "?" + parts->query;
  const std::string variable = EmbedderKeyVariable(chosen, is_own ? parts->origin : "");
  std::string key = FromEnvironment({variable.c_str()}, "");
  absl::StripAsciiWhitespace(&key);
  if (key.find_first_of("\r\n") != std::string::npos) {
    return absl::InvalidArgumentError("the embedder's key has a line end in it");
  }
  return std::make_unique<OpenAiEmbedder>(chosen.substr(prefix.size()), base, variable, key);
}

}  // namespace landrace
