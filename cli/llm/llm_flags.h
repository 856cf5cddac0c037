// The flags that choose models and cap what they cost.
#pragma once

#include "cli/grammar.h"

namespace landrace {
namespace proto {
class Settings;
}

struct LlmFlags {};

void AddLlmFlags(Grammar app, LlmFlags& flags);
// What the flags leave out stays as it was. It also checks the settings that result.
absl::Status ApplyLlmFlags(const LlmFlags& flags, proto::Settings& settings);

}  // namespace landrace
