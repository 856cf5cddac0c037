// anthropic:MODEL. The Messages API.
#include <nlohmann/json.hpp>

#include "llm/http_chat.h"

namespace landrace {
namespace {

nlohmann::json AnthropicBody(const ModelAccess& access, const ChatRequest& request) {
  const auto block = [&](const std::string& text, bool cached) {
    nlohmann::json json = {{"type", "text"}, {"text", text}};
    if (cached && !request.quirks.contains("cache_control")) {
      json["cache_control"] = {{"type", "ephemeral"}};
    }
    return json;
  };
  const ChatPrompt& prompt = request.prompt;
  nlohmann::json body = {
      {"model", access.address.model}, {"max_tokens", request.max_output_tokens}, {"stream", true}};
  if (!prompt.system.empty()) body["system"].push_back(block(prompt.system, true));
  nlohmann::json content = nlohmann::json::array();
  if (!prompt.stable.empty()) content.push_back(block(prompt.stable, true));
  if (!prompt.varying.empty() || content.empty()) content.push_back(block(prompt.varying, false));
  body["messages"].push_back({{"role", "user"}, {"content", content}});
  const proto::ModelSettings& settings = access.settings;
  if (settings.has_temperature()) body["temperature"] = std::min(settings.temperature(), 1.0);
  if (!settings.reasoning_effort().empty() && settings.reasoning_effort() != "none") {
    body["thinking"] = {{"type", "adaptive"}};
    body["output_config"] = {{"effort", settings.reasoning_effort()}};
  }
  return body;
}

// A stream gives the input's counts at its start, and all that changed at its end.
void ReadAnthropicUsage(const nlohmann::json& usage, ChatResult& result) {
  if (!usage.is_object()) return;
  TokenUsage sum = result.usage.value_or(TokenUsage());
  const int64_t fresh =
      std::max(sum.input - sum.cache_read - sum.cache_written, CountMember(usage, "input_tokens"));
  sum.cache_read = std::max(sum.cache_read, CountMember(usage, "cache_read_input_tokens"));
  sum.cache_written =
      std::max(sum.cache_written, CountMember(usage, "cache_creation_input_tokens"));
  sum.input = fresh + sum.cache_read + sum.cache_written;
  sum.output = std::max(sum.output, CountMember(usage, "output_tokens"));
  if (sum.input > 0) result.usage = sum;
}

void ReadAnthropicStop(const std::string& reason, ReplySoFar& reply) {
  reply.ended |= !reason.empty();
  if (reason == "refusal") {
    reply.result.kind = ChatResult::Kind::kDeclined;
    reply.result.detail = "the model refused";
  } else if (reason == "max_tokens") {
    reply.result.kind = ChatResult::Kind::kCutOff;
    reply.result.detail = "it reached the limit on output tokens";
  } else if (reason == "model_context_window_exceeded" || reason == "pause_turn") {
    reply.result.kind = ChatResult::Kind::kCutOff;
    reply.result.detail = "the server stopped it: " + reason;
  }
}

void ReadAnthropic(const nlohmann::json& json, ReplySoFar& reply) {
  ChatResult& result = reply.result;
  const nlohmann::json& delta = MemberOf(json, "delta");
  AddContent(MemberOf(json, "content"), result);
  AddContent(nlohmann::json::array({MemberOf(json, "content_block")}), result);
  result.text += TextMember(delta, "text");
  result.reasoning += TextMember(delta, "thinking");
  ReadAnthropicUsage(MemberOf(MemberOf(json, "message"), "usage"), result);
  ReadAnthropicUsage(MemberOf(json, "usage"), result);
  ReadAnthropicStop(TextMember(json, "stop_reason") + TextMember(delta, "stop_reason"), reply);
}

}  // namespace

std::unique_ptr<ChatModel> MakeAnthropicModel(const ModelAccess& access) {
  ChatDialect dialect{.path = "/v1/messages",
                      .headers = {"anthropic-version: 2023-06-01"},
                      .body = AnthropicBody,
                      .read = ReadAnthropic};
  if (!access.key.empty()) dialect.headers.push_back("x-api-key: " + access.key);
  return MakeHttpModel(access, std::move(dialect));
}

}  // namespace landrace
