#include "llm/providers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "llm/http_chat.h"

namespace landrace {
namespace {

struct Provider {
  std::unique_ptr<ChatModel> (*make)(const ModelAccess&);
  std::string url, url_variable, key_variable;
};

const std::map<std::string, Provider>& Providers() {
  static const std::map<std::string, Provider> providers = {
      {"anthropic",
       {MakeAnthropicModel, "https://api.anthropic.com", "ANTHROPIC_BASE_URL",
        "ANTHROPIC_API_KEY"}},
      {"dir", {MakeFolderModel}},
      {"openai",
       {MakeOpenAiModel, "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"}},
  };
  return providers;
}

const std::map<std::string, std::string>& KeyVariablesByOrigin() {
  static const std::map<std::string, std::string> variables = {
      {"https://api.anthropic.com", "ANTHROPIC_API_KEY"},
      {"https://api.openai.com", "OPENAI_API_KEY"},
      {"https://generativelanguage.googleapis.com", "GEMINI_API_KEY"},
      {"https://openrouter.ai", "OPENROUTER_API_KEY"},
  };
  return variables;
}

std::string StrippedVariable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return std::string(absl::StripAsciiWhitespace(value != nullptr ? value : ""));
}

// No message repeats the URL, which may hold a secret.
absl::StatusOr<UrlParts> ReadModelUrl(const std::string& name, const std::string& text) {
  const std::optional<UrlParts> url = ParseUrl(text);
  if (!url) {
    return absl::InvalidArgumentError(
        fmt::format("the URL of {} must be like http://HOST:PORT/v1 or https://HOST/v1", name));
  }
  const std::string query = absl::AsciiStrToLower(url->query);
  if (url->has_user || query.find("key=") != std::string::npos ||
      query.find("token=") != std::string::npos) {
    return absl::InvalidArgumentError(
        fmt::format("the URL of {} holds a password or a key, and a run stores its URLs; put the "
                    "key in a variable, and name that with --llm-key-variable",
                    name));
  }
  return *url;
}

absl::Status ChooseKeyVariable(const proto::ModelSettings& settings, const Provider& provider,
                               ModelAddress& address) {
  const std::string& named = settings.key_variable();
  if (named == "none") return absl::OkStatus();
  const auto known = KeyVariablesByOrigin().find(address.url.origin);
  if (!named.empty()) {
    // Capitals only, which tells a name from a key that was given in its place.
    if (named.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != std::string::npos) {
      return absl::InvalidArgumentError(
          fmt::format("the key variable of {} must be a name in capitals, such as MY_API_KEY, or "
                      "'none'; never give the key itself",
                      settings.name()));
    }
    address.key_variable = named;
    address.key_is_named = address.needs_key = true;
  } else if (known != KeyVariablesByOrigin().end()) {
    address.key_variable = known->second;
    address.needs_key = true;
  } else if (address.url.loopback || settings.url().empty()) {
    address.key_variable = provider.key_variable;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ModelAddress> AddressOf(const proto::ModelSettings& settings) {
  const std::string& name = settings.name();
  const size_t colon = name.find(':');
  const auto found = Providers().find(name.substr(0, colon));
  if (colon == std::string::npos || colon + 1 == name.size() || found == Providers().end()) {
    return absl::InvalidArgumentError(
        fmt::format("a model is openai:MODEL, anthropic:MODEL or dir:PATH, not '{}'", name));
  }
  const Provider& provider = found->second;
  ModelAddress address{.provider = found->first, .model = name.substr(colon + 1)};
  if (provider.url.empty()) return address;
  LR_RETURN_IF_ERROR(CheckExtraFields(settings));
  std::string url = settings.url();
  if (url.empty()) url = StrippedVariable(provider.url_variable);
  LR_ASSIGN_OR_RETURN(address.url, ReadModelUrl(name, url.empty() ? provider.url : url));
  LR_RETURN_IF_ERROR(ChooseKeyVariable(settings, provider, address));
  return address;
}

absl::StatusOr<std::unique_ptr<ChatModel>> MakeChatModel(const proto::ModelSettings& settings) {
  LR_ASSIGN_OR_RETURN(const ModelAddress address, AddressOf(settings));
  const std::string key = StrippedVariable(address.key_variable);
  if (key.empty() && address.needs_key) {
    return absl::InvalidArgumentError(
        fmt::format("{} at {} needs a key: set {}, or give --llm-url for a server of your own",
                    settings.name(), address.url.origin, address.key_variable));
  }
  if (std::any_of(key.begin(), key.end(), absl::ascii_iscntrl)) {
    return absl::InvalidArgumentError(fmt::format(
        "the key in {} has a line end or another control character", address.key_variable));
  }
  return Providers().at(address.provider).make({settings, address, key});
}

std::vector<std::string> CustomaryKeyVariables() {
  std::vector<std::string> names;
  for (const auto& [origin, name] : KeyVariablesByOrigin()) names.push_back(name);
  return names;
}

}  // namespace landrace
