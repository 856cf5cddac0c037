// The sections of a campaign file. Everything here throws a Mistake.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "cli/flags/llm_flags.h"
#include "proto/store.pb.h"
#include "task/yaml_tree.h"

namespace landrace::front {

int64_t WholeNumberIn(const Yaml& node, int64_t least, int64_t most);
// From the campaign's folder, or with `~/` from the user's.
std::filesystem::path PathFrom(const std::filesystem::path& folder, const std::string& text);

// The folder of prompts goes to `flags`, unless they name one.
proto::LlmSettings ReadLlmSection(const Yaml& section, const std::filesystem::path& folder,
                                  LlmFlags& flags);
proto::SlurmSettings ReadSlurmSection(const Yaml& section);

}  // namespace landrace::front
