#include "emitters/calls/keys.h"

#include <fmt/format.h>

#include <fstream>
#include <mutex>
#include <set>
#include <sstream>

#include "emitters/calls/llm_link.h"
#include "knowledge/folder.h"
#include "llm/providers.h"

namespace landrace {
namespace {

struct KeysAllowedNow {
  std::mutex mutex;
  std::set<std::string> lines;

  static KeysAllowedNow& Get() {
    static KeysAllowedNow allowed;
    return allowed;
  }
};

std::filesystem::path AllowedKeysFile() {
  const absl::StatusOr<std::filesystem::path> knowledge = DefaultKnowledgeFolder();
  return knowledge.ok() ? knowledge->parent_path() / "allowed-keys" : std::filesystem::path();
}

std::string AllowanceLine(const ModelAddress& address) {
  return fmt::format("{} {}\n", address.key_variable, address.url.origin);
}

bool IsOnFile(const std::string& line) {
  return ("\n" + FileContents(AllowedKeysFile()).value_or("")).find("\n" + line) !=
         std::string::npos;
}

absl::Status CheckKeyIsAllowed(const proto::ModelSettings& model) {
  LR_ASSIGN_OR_RETURN(const ModelAddress address, AddressOf(model));
  if (!address.key_is_named) return absl::OkStatus();
  const std::string line = AllowanceLine(address);
  const std::lock_guard lock(KeysAllowedNow::Get().mutex);
  if (KeysAllowedNow::Get().lines.contains(line) || IsOnFile(line)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      fmt::format("these settings would send the variable {0} to {1}, which you have not allowed; "
                  "if you want that, give both --llm-url and --llm-key-variable {0}",
                  address.key_variable, address.url.origin));
}

}  // namespace

void AllowKey(const proto::ModelSettings& model) {
  const absl::StatusOr<ModelAddress> address = AddressOf(model);
  if (!address.ok() || !address->key_is_named) return;
  const std::string line = AllowanceLine(*address);
  const std::lock_guard lock(KeysAllowedNow::Get().mutex);
  KeysAllowedNow::Get().lines.insert(line);
  if (IsOnFile(line)) return;
  std::error_code ignored;
  std::filesystem::create_directories(AllowedKeysFile().parent_path(), ignored);
  std::ofstream(AllowedKeysFile(), std::ios::app) << line;
}

absl::Status CheckModels(const proto::LlmSettings& settings) {
  for (const proto::ModelSettings& model : settings.models()) {
    LR_RETURN_IF_ERROR(CheckKeyIsAllowed(model));
    LR_RETURN_IF_ERROR(MakeChatModel(model).status());
  }
  return absl::OkStatus();
}

std::vector<std::string> KeyVariables(const proto::LlmSettings& settings) {
  const std::vector<std::string> customary = CustomaryKeyVariables();
  std::set<std::string> names(customary.begin(), customary.end());
  names.insert("LANDRACE_EMBEDDER_KEY");
  for (const proto::ModelSettings& model : settings.models()) names.insert(model.key_variable());
  std::string allowed = FileContents(AllowedKeysFile()).value_or("") + "\n";
  const std::lock_guard lock(KeysAllowedNow::Get().mutex);
  for (const std::string& line : KeysAllowedNow::Get().lines) allowed += line;
  std::istringstream lines(allowed);
  for (std::string line; std::getline(lines, line);) names.insert(line.substr(0, line.find(' ')));
  names.erase("");
  names.erase("none");
  return {names.begin(), names.end()};
}

}  // namespace landrace
