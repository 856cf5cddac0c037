// openai:MODEL. Chat completions, as OpenAI, vLLM, llama.cpp, Ollama, OpenRouter and Gemini serve
// it.
#include <nlohmann/json.hpp>

#include "llm/http_chat.h"

namespace landrace {
namespace {

nlohmann::json OpenAiBody(const ModelAccess& access, const ChatRequest& request) {
  const ChatPrompt& prompt = request.prompt;
  nlohmann::json body = {{"model", access.address.model},
                         {"stream", true},
                         {"stream_options", {{"include_usage", true}}},
                         {"seed", request.seed}};
  std::string user = prompt.UserText();
  if (request.quirks.contains("system")) {
    user = prompt.system + "\n\n" + user;
  } else if (!prompt.system.empty()) {
    body["messages"].push_back({{"role", "system"}, {"content", prompt.system}});
  }
  body["messages"].push_back({{"role", "user"}, {"content", user}});
  // Ollama ignores the newer name without a word, so other hosts get the older one first.
  const bool newer =
      (access.address.url.host == "api.openai.com") != request.quirks.contains("max_tokens");
  body[newer ? "max_completion_tokens" : "max_tokens"] = request.max_output_tokens;
  const proto::ModelSettings& settings = access.settings;
  if (settings.has_temperature()) body["temperature"] = settings.temperature();
  if (!settings.reasoning_effort().empty()) body["reasoning_effort"] = settings.reasoning_effort();
  return body;
}

void ReadOpenAiUsage(const nlohmann::json& usage, ChatResult& result) {
  const int64_t input = CountMember(usage, "prompt_tokens");
  if (input == 0) return;
  const int64_t cached =
      std::max(CountMember(MemberOf(usage, "prompt_tokens_details"), "cached_tokens"),
               CountMember(usage, "prompt_cache_hit_tokens"));
  // Gemini counts its thinking only in the total.
  result.usage = {.input = input,
                  .cache_read = std::min(cached, input),
                  .output = std::max(CountMember(usage, "completion_tokens"),
                                     CountMember(usage, "total_tokens") - input)};
}

void ReadOpenAi(const nlohmann::json& json, ReplySoFar& reply) {
  ChatResult& result = reply.result;
  ReadOpenAiUsage(MemberOf(json, "usage"), result);
  const nlohmann::json& choices = MemberOf(json, "choices");
  if (!choices.is_array() || choices.empty()) return;
  const nlohmann::json& choice = choices[0];
  const nlohmann::json& part =
      MemberOf(choice, MemberOf(choice, "delta").is_object() ? "delta" : "message");
  AddContent(MemberOf(part, "content"), result);
  const std::string thought = TextMember(part, "reasoning");
  result.reasoning += thought.empty() ? TextMember(part, "reasoning_content") : thought;
  if (const std::string refusal = TextMember(part, "refusal"); !refusal.empty()) {
    result.kind = ChatResult::Kind::kDeclined;
    result.detail += (result.detail.empty() ? "the model refused: " : "") + refusal;
  }
  const std::string finish = TextMember(choice, "finish_reason");
  reply.ended |= !finish.empty();
  if (finish == "content_filter") {
    result.kind = ChatResult::Kind::kDeclined;
    result.detail = "the provider's content filter stopped it";
  } else if (finish == "length" || finish == "model_length") {
    result.kind = ChatResult::Kind::kCutOff;
    result.detail = "it reached the limit on output tokens";
  } else if (finish.starts_with("abort") || finish == "insufficient_system_resource") {
    result.kind = ChatResult::Kind::kCutOff;
    result.detail = "the server stopped it: " + finish;
  }
}

}  // namespace

std::unique_ptr<ChatModel> MakeOpenAiModel(const ModelAccess& access) {
  ChatDialect dialect{.path = "/chat/completions", .body = OpenAiBody, .read = ReadOpenAi};
  if (!access.key.empty()) {
    const bool azure = access.address.url.host.ends_with(".azure.com");
    dialect.headers.push_back((azure ? "api-key: " : "Authorization: Bearer ") + access.key);
  }
  return MakeHttpModel(access, std::move(dialect));
}

}  // namespace landrace
