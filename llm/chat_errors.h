// Reads what a server's error means for the call: wait, adapt, shorten, skip or stop.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "llm/providers.h"

namespace landrace {

// `request` is the body that was sent.
ChatResult ReadFailure(const ModelAccess& access, const nlohmann::json& request,
                       const HttpReply& reply);

// An error that came inside HTTP 200, with the status that it stands for.
HttpReply AsFailedReply(const std::string& error);

// For HTTP 200 with a body that is neither a reply nor an error.
ChatResult NoChatReply(const ModelAccess& access, const std::string& body);

// Servers echo keys, whole or in part. It also cuts the detail to a short line.
void HideKey(const std::string& key, ChatResult& result);

}  // namespace landrace
