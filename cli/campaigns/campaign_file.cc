#include "cli/campaigns/campaign_file.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"

#include "cli/campaigns/sections.h"
#include "cli/flags/flag_values.h"
#include "cli/flags/settings.h"
#include "cli/shell/words.h"
#include "task/declarations.h"
#include "task/loose_json.h"
#include "task/mistake.h"
#include "task/names.h"
#include "task/source_text.h"

namespace landrace {
namespace front {
namespace {

constexpr int64_t kLargestSize = std::numeric_limits<int64_t>::max();
constexpr size_t kMostSizesOfADim = 10'000;

std::string JoinedByCommas(const Yaml& node) {
  std::vector<std::string> words;
  for (const Yaml* item : node.AsList()) {
    for (const std::string_view word : SplitAt(item->AsText(), ',')) {
      words.push_back(PlainNumber(Trimmed(word)));
    }
  }
  return absl::StrJoin(words, ",");
}

std::string WholeNumberText(const Yaml& node) {
  return std::to_string(WholeNumberIn(node, 0, kLargestSize));
}

// The flag's own reader checks the value, even where the user's flag wins over it.
void TakeAsFlag(const Yaml& node, const std::string& value, Flag SearchFlags::*flag,
                SearchFlags& flags) {
  SearchFlags alone;
  alone.*flag = value;
  proto::Settings trial;
  if (const absl::Status status = ApplySearchFlags(alone, trial); !status.ok()) {
    std::string cause(status.message());
    if (cause.starts_with("--")) cause.replace(0, cause.find(' '), Quoted(node.key));
    FailAt(node.line, "{}", cause);
  }
  if (!(flags.*flag)) flags.*flag = value;
}

void TakeAsSwitch(const Yaml& node, std::optional<bool>& flag) {
  flag = flag.value_or(node.AsBool());
}

void ReadBudgetSection(const Yaml& budget, SearchFlags& flags) {
  if (budget.kind != Yaml::Kind::kMap) {
    return TakeAsFlag(budget, PlainNumber(budget.AsText()), &SearchFlags::budget, flags);
  }
  budget.AllowKeys({"seconds", "evals"});
  for (const Yaml& item : budget.items) {
    if (item.key == "seconds") {
      TakeAsFlag(item, PlainNumber(item.AsText()), &SearchFlags::budget, flags);
    }
    if (item.key == "evals") TakeAsFlag(item, WholeNumberText(item), &SearchFlags::evals, flags);
  }
}

void ReadArchiveSection(const Yaml& archive, SearchFlags& flags) {
  archive.AllowKeys({"axes", "selection", "islands", "migration", "gradients", "bandit"});
  const Yaml* selection = archive.Find("selection");
  const bool islands_overruled = flags.selection && flags.selection != "islands";
  const bool selection_overruled = flags.islands || flags.migration;
  for (const Yaml& item : archive.items) {
    SearchFlags overruled;
    if (item.key == "axes") TakeAsFlag(item, JoinedByCommas(item), &SearchFlags::axes, flags);
    if (item.key == "gradients") TakeAsSwitch(item, flags.gradients);
    if (item.key == "bandit") TakeAsSwitch(item, flags.bandit);
    if (item.key == "selection") {
      TakeAsFlag(item, item.AsText(), &SearchFlags::selection,
                 selection_overruled ? overruled : flags);
    }
    if (item.key != "islands" && item.key != "migration") continue;
    if (selection != nullptr && selection->AsText() != "islands") {
      FailAt(item.key_line, "'{}' needs 'selection: islands'", item.key);
    }
    TakeAsFlag(item, WholeNumberText(item),
               item.key == "islands" ? &SearchFlags::islands : &SearchFlags::migration,
               islands_overruled ? overruled : flags);
  }
}

proto::Device ReadWantedDevice(const Yaml& node) {
  proto::Device wanted;
  const Yaml* target = &node;
  if (node.kind == Yaml::Kind::kMap) {
    node.AllowKeys({"target", "device"});
    target = node.Find("target");
    if (const Yaml* device = node.Find("device")) wanted.set_name(device->AsText());
  }
  if (target == nullptr) return wanted;
  const absl::StatusOr<proto::Target> kind = ReadTarget(target->AsText());
  if (!kind.ok()) {
    FailAt(target->line, "a target is auto, cuda, opencl or {{device: NAME}}, not {}",
           Quoted(target->text));
  }
  wanted.set_target(*kind);
  return wanted;
}

// --target keeps those of its kind. One target that names no device is the same as that flag.
void ReadTargetList(const Yaml& list, CampaignFile& campaign) {
  const proto::Target given = ReadTarget(campaign.flags.target).value_or(proto::TARGET_UNSPECIFIED);
  const auto entries = list.kind == Yaml::Kind::kMap ? std::vector{&list} : list.AsList();
  std::map<std::string, int> lines;
  for (const Yaml* entry : entries) {
    proto::Device wanted = ReadWantedDevice(*entry);
    if (!lines.emplace(wanted.SerializeAsString(), entry->line).second) {
      FailAt(entry->line, "this target is repeated");
    }
    if (wanted.ByteSizeLong() == 0 && entries.size() > 1) {
      FailAt(entry->line, "'auto' cannot be one of several targets");
    }
    if (wanted.target() == proto::TARGET_UNSPECIFIED) wanted.set_target(given);
    if (given == proto::TARGET_UNSPECIFIED || given == wanted.target()) {
      *campaign.settings.add_targets() = wanted;
    }
  }
  if (campaign.settings.targets_size() != 1) return;
  const proto::Device only = campaign.settings.targets(0);
  if (!campaign.flags.target) campaign.flags.target = TargetWord(only.target());
  if (only.name().empty()) campaign.settings.clear_targets();
}

void ReadEntrySizes(const Yaml& set, TaskEntry& entry) {
  for (const Yaml& dim : set.AsMap()) {
    std::vector<int64_t>& sizes = entry.sizes[AsciiName(dim.key)];
    if (dim.items.size() > kMostSizesOfADim) {
      FailAt(dim.key_line, "{} has over {} sizes", Quoted(dim.key), kMostSizesOfADim);
    }
    for (const Yaml* item : dim.AsList()) {
      const int64_t size = WholeNumberIn(*item, 0, kLargestSize);
      if (std::count(sizes.begin(), sizes.end(), size) > 0) {
        FailAt(item->line, "the size {} is repeated", size);
      }
      sizes.push_back(size);
    }
    if (sizes.empty()) FailAt(dim.key_line, "{} needs a size, or a list of them", Quoted(dim.key));
  }
}

TaskEntry ReadTaskEntry(const Yaml& node, const std::filesystem::path& file) {
  TaskEntry entry{.base = file.parent_path(),
                  .place = fmt::format("{}:{}: ", file.string(), node.line)};
  const bool plain = node.kind != Yaml::Kind::kMap;
  if (!plain) node.AllowKeys({"file", "set", "name", "eval", "tf32", "tune_at"});
  entry.pattern = (plain ? node : node.Get("file", "an entry of 'tasks'")).AsText();
  if (entry.pattern.empty()) FailAt(node.line, "the file's name is empty");
  if (entry.pattern.starts_with("~/")) {
    entry.base = PathFrom(entry.base, "~/");
    entry.pattern.erase(0, 2);
  }
  for (const Yaml& item : node.items) {
    if (item.key == "set") ReadEntrySizes(item, entry);
    if (item.key == "name") entry.name = Trimmed(item.AsText());
    if (item.key == "eval") entry.torch.eval = item.AsBool();
    if (item.key == "tf32") entry.torch.tf32 = item.AsBool();
    if (item.key == "tune_at") entry.torch.tune_at = JoinedByCommas(item);
  }
  return entry;
}

// Nothing for the default. A folder with one of these names is written ./off.
Flag KnowledgeFlagIn(const Yaml& node, const std::filesystem::path& folder) {
  if (node.kind == Yaml::Kind::kNull) return "none";
  const std::string word = absl::AsciiStrToLower(node.AsText());
  if (word.empty()) FailAt(node.line, "'knowledge' takes a folder, or 'none'");
  if (word == "true" || word == "yes" || word == "on") return std::nullopt;
  if (word == "none" || word == "null" || word == "false" || word == "no" || word == "off") {
    return "none";
  }
  return PathFrom(folder, node.text).string();
}

void ReadSearchKey(const Yaml& item, const std::filesystem::path& folder, SearchFlags& flags) {
  if (item.key == "budget") ReadBudgetSection(item, flags);
  if (item.key == "archive") ReadArchiveSection(item, flags);
  if (item.key == "seed") TakeAsFlag(item, WholeNumberText(item), &SearchFlags::seed, flags);
  if (item.key == "emitters") TakeAsFlag(item, JoinedByCommas(item), &SearchFlags::emitters, flags);
  if (item.key == "early_stop") TakeAsSwitch(item, flags.early_stop);
  if (item.key == "sanitizer") TakeAsSwitch(item, flags.sanitizer);
  if (item.key == "counters") TakeAsSwitch(item, flags.counters);
  if (item.key == "peers") TakeAsSwitch(item, flags.peers);
  if (item.key == "starter") TakeAsSwitch(item, flags.starter);
  if (item.key != "knowledge") return;
  const Flag knowledge = KnowledgeFlagIn(item, folder);
  if (!flags.knowledge) flags.knowledge = knowledge;
}

std::vector<std::string> CampaignKeys() {
  return {"format",  "tasks", "budget",    "target",     "targets",   "emitters",
          "archive", "seed",  "knowledge", "early_stop", "sanitizer", "counters",
          "peers",   "llm",   "slurm",     "starter"};
}

// For a file with none of a task's required keys. It then gets a campaign's advice on its keys.
bool ResemblesCampaign(const Yaml& root) {
  const auto has = [&](const char* key) { return root.Find(key) != nullptr; };
  if (has("tasks") || has("budget") || has("slurm") || has("emitters")) return true;
  if (has("dims")) return false;
  const std::vector<std::string> keys = CampaignKeys();
  return std::any_of(root.items.begin(), root.items.end(), [&](const Yaml& item) {
    const std::string key = absl::AsciiStrToLower(item.key);
    const NearName nearest = NearestName(key, keys);
    return nearest.name == "tasks" ? nearest.close : nearest.name == key && key != "format";
  });
}

CampaignFile ReadCampaign(const Yaml& root, const std::filesystem::path& file,
                          const SearchFlags& given) {
  CheckFormat(root);
  root.AllowKeys(CampaignKeys());
  if (root.Find("target") != nullptr && root.Find("targets") != nullptr) {
    FailAt(root.Find("targets")->key_line, "give 'target' or 'targets', but not both");
  }
  CampaignFile campaign{.flags = given};
  const Yaml& tasks = root.Get("tasks", "a campaign");
  for (const Yaml* entry : tasks.AsList()) campaign.tasks.push_back(ReadTaskEntry(*entry, file));
  if (campaign.tasks.empty()) FailAt(tasks.key_line, "'tasks' lists no file");
  for (const Yaml& item : root.items) {
    ReadSearchKey(item, file.parent_path(), campaign.flags);
    if (item.key == "target" || item.key == "targets") ReadTargetList(item, campaign);
    if (item.key == "slurm") *campaign.settings.mutable_slurm() = ReadSlurmSection(item);
    if (item.key == "llm") {
      *campaign.settings.mutable_llm() =
          ReadLlmSection(item, file.parent_path(), campaign.flags.llm);
    }
  }
  return campaign;
}

}  // namespace
}  // namespace front

YamlRole RoleOfYaml(const std::filesystem::path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored))
    return YamlRole::kTask;  // A pipe reads once.
  try {
    const front::Yaml root = front::ParseYaml(front::ReadSource(file));
    if (root.kind != front::Yaml::Kind::kMap) return YamlRole::kOther;
    const auto has = [&](const char* key) { return root.Find(key) != nullptr; };
    if (has("inputs") || has("compute") || has("outputs")) return YamlRole::kTask;
    return front::ResemblesCampaign(root) ? YamlRole::kCampaign : YamlRole::kOther;
  } catch (const front::Mistake&) {
    return YamlRole::kTask;
  }
}

absl::StatusOr<CampaignFile> ReadCampaignFile(const std::filesystem::path& file,
                                              const SearchFlags& given) {
  try {
    return front::ReadCampaign(front::ParseYaml(front::ReadSource(file)), file, given);
  } catch (const front::Mistake& mistake) {
    return mistake.ToStatus(file.string());
  }
}

}  // namespace landrace
