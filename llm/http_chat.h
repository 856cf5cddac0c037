// What the providers with a server share: a thread for each attempt, event streams, and errors.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "llm/providers.h"

namespace landrace {

// A reply, as far as it has come.
struct ReplySoFar {
  ChatResult result;
  bool ended = false;  // The server has said why it stopped.
};

// How one API words its requests and replies.
struct ChatDialect {
  std::string path;  // After the URL's own, unless that ends with it.
  std::vector<std::string> headers;
  // With every optional field: those that the model has rejected are then taken out.
  nlohmann::json (*body)(const ModelAccess&, const ChatRequest&) = nullptr;
  // Takes in a whole reply, or one event of a stream. Errors never reach it.
  void (*read)(const nlohmann::json&, ReplySoFar&) = nullptr;
};

std::unique_ptr<ChatModel> MakeHttpModel(const ModelAccess& access, ChatDialect dialect);

// InvalidArgument unless `extra` is empty, or an object that leaves the caps and the prompt alone.
absl::Status CheckExtraFields(const proto::ModelSettings& settings);

// These give null, "" or 0 for a member that is missing or of another type.
const nlohmann::json& MemberOf(const nlohmann::json& object, const char* name);
std::string TextMember(const nlohmann::json& object, const char* name);
int64_t CountMember(const nlohmann::json& object, const char* name);

// Adds a string, or a list of typed parts, to the text and the reasoning by kind.
void AddContent(const nlohmann::json& content, ChatResult& result);

}  // namespace landrace
