// The providers of chat models, and where a model's calls and key go.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "llm/chat.h"
#include "llm/http.h"
#include "proto/store.pb.h"
#include "task/status.h"

namespace landrace {

struct ModelAddress {
  std::string provider;       // "openai"
  std::string model;          // What follows the colon.
  UrlParts url;               // Empty for a provider without a server.
  std::string key_variable;   // Empty if no key is to be sent.
  bool key_is_named = false;  // By the settings, which can come from anyone, and not by custom.
  bool needs_key = false;
};

// Reads the variables that hold URLs, and no key. A mistake gives InvalidArgument.
absl::StatusOr<ModelAddress> AddressOf(const proto::ModelSettings& settings);

// Reads the key. It sends nothing, and makes no file.
absl::StatusOr<std::unique_ptr<ChatModel>> MakeChatModel(const proto::ModelSettings& settings);

// Those that are read when the settings name none.
std::vector<std::string> CustomaryKeyVariables();

// All that a provider makes a model from.
struct ModelAccess {
  proto::ModelSettings settings;
  ModelAddress address;
  std::string key;
};

std::unique_ptr<ChatModel> MakeAnthropicModel(const ModelAccess& access);
std::unique_ptr<ChatModel> MakeFolderModel(const ModelAccess& access);
std::unique_ptr<ChatModel> MakeOpenAiModel(const ModelAccess& access);

}  // namespace landrace
