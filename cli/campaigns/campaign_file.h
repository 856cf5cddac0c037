// Reads campaign files. docs/campaigns.md gives the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/flags/invocation.h"
#include "proto/store.pb.h"

namespace landrace {

// One entry of `tasks`, or one operand.
struct TaskEntry {
  std::filesystem::path base;  // The folder that `pattern` is relative to.
  std::string pattern;         // A file, a folder, or a name with wildcards.
  std::string place;           // "FILE:LINE: " in a campaign.
  std::string name;            // In place of the task's own.
  std::map<std::string, std::vector<int64_t>> sizes;
  TorchFlags torch;
};

struct CampaignFile {
  std::vector<TaskEntry> tasks;
  SearchFlags flags;         // What flags could have said, with those that were given in its place.
  proto::Settings settings;  // The rest: `llm`, `slurm` and `targets`.
};

enum class YamlRole { kTask, kCampaign, kOther };

// One that cannot be parsed counts as a task, whose reader then says why.
YamlRole RoleOfYaml(const std::filesystem::path& file);

// A mistake gives InvalidArgument, as "FILE:LINE: cause".
absl::StatusOr<CampaignFile> ReadCampaignFile(const std::filesystem::path& file,
                                              const SearchFlags& given);

}  // namespace landrace
