// A run's prompts, with their lineage and scores, for people and for scripts.
#pragma once

#include <string>

#include "task/status.h"

namespace landrace {

class Store;

absl::StatusOr<std::string> PromptPoolText(const Store& store);
// An object with the lists "prompts" and "rounds".
absl::StatusOr<std::string> PromptPoolJson(const Store& store);

}  // namespace landrace
