// A run's settings, from their defaults and the flags.
#pragma once

#include <filesystem>

#include "cli/flags/invocation.h"
#include "proto/store.pb.h"

namespace landrace {

// With a new seed and id, the default budget and every emitter.
proto::Settings DefaultSettings();
// A knowledge base that nobody asked for never stops a run.
void ApplyDefaultKnowledge(proto::Settings& settings);
// For commands that read a knowledge base which no search may have begun. Trouble is a warning.
void BeginWithStarter(const std::filesystem::path& folder);
absl::StatusOr<proto::Settings> SettingsForRun(const SearchFlags& flags);
// All but those for LLMs.
absl::Status ApplySearchFlags(const SearchFlags& flags, proto::Settings& settings);
// What the flags leave out stays as it was.
absl::StatusOr<proto::Settings> SettingsForResume(const SearchFlags& flags,
                                                  proto::Settings settings);

}  // namespace landrace
