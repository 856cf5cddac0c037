// The flags that choose models and cap what they cost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags/grammar.h"

namespace landrace {
namespace proto {
class LlmSettings;
class Settings;
}  // namespace proto

struct LlmFlags {
  std::vector<std::string> models;
  // Each is given once for all models, or once for each.
  std::vector<std::string> url, key_variable, price, temperature, output_tokens, context_tokens,
      effort, extra, timeout;
  Flag max_usd, max_calls, max_tokens, concurrency, patience;
  Flag prompt_tokens, evolve_every, reflect_every, repairs, prompts;
  std::optional<bool> evolution, insights, reflection;
};

// Evolution and insights are off, as neither is shown to pay.
proto::LlmSettings DefaultLlmSettings();

// A server's flags say what its campaigns may ask for.
void AddLlmFlags(Grammar app, LlmFlags& flags, bool for_server = false);
// What the flags leave out stays as it was. It also checks the settings that result. Unless the
// user has chosen the emitters, "llm" is among them exactly if there is a model.
absl::Status ApplyLlmFlags(const LlmFlags& flags, proto::Settings& settings,
                           bool emitters_chosen = false);

// Lets these models' keys go to their URLs, now and on later resumes. It is for settings from a
// file that the user has named, and never for those of a stored run or a submitted campaign.
void AllowKeys(const proto::LlmSettings& settings);

}  // namespace landrace
