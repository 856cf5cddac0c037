// Reads the values of flags. Each mistake gives InvalidArgument, with the flag's name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "cli/flags/invocation.h"
#include "proto/store.pb.h"
#include "task/task_file.h"

namespace landrace {

absl::StatusOr<int64_t> ReadInteger(const std::string& flag, const std::string& text, int64_t least,
                                    int64_t most);
// Without the flag, a random one.
absl::StatusOr<uint64_t> ReadSeed(const Flag& flag);
absl::StatusOr<proto::Target> ReadTarget(const Flag& flag);
// Refuses a kernel for another target than the one wanted, if any. `why` is as in "--target is".
absl::Status CheckKernelTarget(const proto::Kernel& kernel, proto::Target wanted,
                               std::string_view why);
absl::StatusOr<DimOverrides> ReadDimOverrides(const std::vector<std::string>& assignments);

// In seconds, from "30s", "1h30m" or a plain number.
absl::StatusOr<double> ReadDuration(const std::string& flag, const std::string& text);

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

// Where workers come from. It is not stored, as it belongs to a machine and not to a run.
struct Staffing {
  std::string listen;  // Empty for a private socket.
  int local_workers = 1;
  ServiceFlags service;
  std::filesystem::path folder;  // The run's, if it is known yet.
};

absl::StatusOr<Staffing> ReadStaffing(const Invocation& invocation);
absl::StatusOr<Staffing> ReadStaffing(const SearchFlags& flags);

}  // namespace landrace
