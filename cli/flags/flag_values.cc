#include "cli/flags/flag_values.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstring>
#include <limits>
#include <random>
#include <set>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "archive/descriptors.h"
#include "cli/shell/words.h"
#include "coordinator/server.h"
#include "emitters/registry.h"
#include "knowledge/folder.h"
#include "knowledge/starter.h"
#include "task/mistake.h"
#include "task/names.h"
#include "task/sizes.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr double kDefaultBudgetSeconds = 30;
constexpr int kDefaultIslands = 4;
constexpr int kDefaultMigration = 32;
constexpr int64_t kLargestInteger = std::numeric_limits<int64_t>::max();

absl::Status BadValue(const std::string& flag, const std::string& text, const std::string& wanted) {
  return absl::InvalidArgumentError(fmt::format("{} takes {}, not '{}'", flag, wanted, text));
}

// Plain digits, with any leading zeros, or else an expression as in a task file.
absl::StatusOr<int64_t> IntegerIn(std::string_view text) {
  int64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && stop == text.data() + text.size()) return value;
  try {
    return front::EvaluateInteger(text, 0, {});
  } catch (const front::Mistake& mistake) {
    return absl::InvalidArgumentError(mistake.what());
  }
}

// Scripts pad numbers, so unlike in a task file it is no mistake. A flag may be read many times.
void WarnOfLeadingZero(const std::string& flag, const std::string& text, int64_t value) {
  thread_local std::set<std::string> told;
  const bool padded = value > 0 && text.starts_with('0') &&
                      text.find_first_not_of("0123456789") == std::string::npos;
  if (!padded || !told.insert(flag + text).second) return;
  Tell(fmt::format("warning: {}{} is read as decimal {}; write it with no leading zero", flag, text,
                   value));
}

// A run with one limit takes the new ones in its place: kept, the old one would stop it at once.
absl::Status ApplyLimits(const SearchFlags& flags, proto::Settings& settings) {
  const bool had_both = settings.budget_seconds() > 0 && settings.evaluations() > 0;
  if ((flags.budget || flags.evals) && !had_both) {
    settings.clear_budget_seconds();
    settings.clear_evaluations();
  }
  if (flags.budget) {
    LR_ASSIGN_OR_RETURN(const double seconds, ReadDuration("--budget", *flags.budget));
    settings.set_budget_seconds(seconds);
  }
  if (flags.evals) {
    LR_ASSIGN_OR_RETURN(const int64_t evals, ReadInteger("--evals", *flags.evals, 1, 1000000000));
    settings.set_evaluations(evals);
  }
  if (flags.early_stop) settings.set_no_early_stop(!*flags.early_stop);
  return absl::OkStatus();
}

absl::StatusOr<proto::Selection> ReadSelection(const std::string& text) {
  for (int number = proto::Selection_MIN; number <= proto::Selection_MAX; ++number) {
    const auto selection = static_cast<proto::Selection>(number);
    if (text == SelectionWord(selection)) return selection;
  }
  return BadValue("--selection", text, "fitness, uniform, curiosity or islands");
}

absl::Status ApplySelection(const SearchFlags& flags, proto::ArchiveSettings& archive) {
  const bool shapes_islands = flags.islands || flags.migration;
  if (shapes_islands) archive.set_selection(proto::SELECTION_ISLANDS);
  if (flags.selection) {
    LR_ASSIGN_OR_RETURN(const proto::Selection selection, ReadSelection(*flags.selection));
    archive.set_selection(selection);
  }
  if (archive.selection() != proto::SELECTION_ISLANDS) {
    if (!shapes_islands) return absl::OkStatus();
    return absl::InvalidArgumentError("--islands and --migration need --selection islands");
  }
  if (archive.islands() == 0) {
    archive.set_islands(kDefaultIslands);
    archive.set_migration_interval(kDefaultMigration);
  }
  if (flags.islands) {
    LR_ASSIGN_OR_RETURN(const int64_t count, ReadInteger("--islands", *flags.islands, 1, 64));
    archive.set_islands(static_cast<int>(count));
  }
  if (flags.migration) {
    LR_ASSIGN_OR_RETURN(const int64_t gap,
                        ReadInteger("--migration", *flags.migration, 0, 1000000));
    archive.set_migration_interval(static_cast<int>(gap));
  }
  return absl::OkStatus();
}

absl::Status ApplyArchive(const SearchFlags& flags, proto::ArchiveSettings& archive) {
  if (flags.axes) {
    const std::vector<std::string> axes = absl::StrSplit(*flags.axes, ',');
    LR_RETURN_IF_ERROR(Descriptors::Named(axes).status());
    archive.mutable_axes()->Assign(axes.begin(), axes.end());
  }
  if (flags.gradients) archive.set_no_gradients(!*flags.gradients);
  return ApplySelection(flags, archive);
}

// Settings with any other text could be stored, and then not be read.
bool IsUtf8(const std::string& text) {
  proto::Settings trial;
  trial.set_knowledge(text);
  return trial.ParseFromString(trial.SerializeAsString());
}

// The search makes the folder, so that a command which is refused leaves none.
absl::Status CheckKnowledgeCanBeMade(const std::filesystem::path& folder) {
  LR_RETURN_IF_ERROR(CheckKnowledgeFolder(folder));
  std::filesystem::path nearest = folder;
  std::error_code ignored;
  while (nearest.has_relative_path() && !exists(symlink_status(nearest, ignored))) {
    nearest = nearest.parent_path();
  }
  if (access((nearest / ".").c_str(), W_OK) == 0) return absl::OkStatus();
  const std::string cause = std::strerror(errno);
  return absl::InvalidArgumentError(
      fmt::format("cannot use {} as a knowledge base: {}", folder.string(), cause));
}

absl::Status ApplyKnowledge(const std::string& text, proto::Settings& settings) {
  settings.clear_knowledge();
  if (text == "none") return absl::OkStatus();
  if (text.empty()) return BadValue("--knowledge", text, "a folder, or 'none'");
  const std::filesystem::path folder = std::filesystem::absolute(text);
  if (!IsUtf8(folder.string())) return BadValue("--knowledge", text, "a path in UTF-8");
  LR_RETURN_IF_ERROR(CheckKnowledgeCanBeMade(folder));
  settings.set_knowledge(folder.string());
  // A run from before there were ids gets one that its copies will get too.
  if (settings.run_id().empty()) settings.set_run_id(fmt::format("seed-{}", settings.seed()));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int64_t> ReadInteger(const std::string& flag, const std::string& text, int64_t least,
                                    int64_t most) {
  if (text.find_first_not_of("0123456789_.eE -") == std::string::npos &&
      text.find('-', 1) == std::string::npos) {
    const absl::StatusOr<int64_t> value = IntegerIn(text);
    if (value.ok() && *value >= least && *value <= most) {
      WarnOfLeadingZero(flag + " ", text, *value);
      return *value;
    }
  }
  return BadValue(flag, text, fmt::format("a whole number from {} to {}", least, most));
}

absl::StatusOr<double> ReadDuration(const std::string& flag, const std::string& text) {
  absl::Duration duration;
  if ((!absl::ParseDuration(text, &duration) &&
       (text.find_first_not_of("0123456789.") != std::string::npos ||
        !absl::ParseDuration(text + "s", &duration))) ||
      duration <= absl::ZeroDuration() || duration == absl::InfiniteDuration()) {
    return BadValue(flag, text, "a time above zero, such as 30s, 5m or 1h30m");
  }
  return absl::ToDoubleSeconds(duration);
}

absl::StatusOr<uint64_t> ReadSeed(const Flag& flag) {
  if (!flag) return std::random_device()();
  return ReadInteger("--seed", *flag, 0, kLargestInteger);
}

absl::StatusOr<proto::Target> ReadTarget(const Flag& flag) {
  for (const auto target : {proto::TARGET_UNSPECIFIED, proto::TARGET_CUDA, proto::TARGET_OPENCL}) {
    if (flag.value_or("auto") == TargetWord(target)) return target;
  }
  return BadValue("--target", flag.value_or(""), "auto, cuda or opencl");
}

absl::Status CheckKernelTarget(const proto::Kernel& kernel, proto::Target wanted,
                               std::string_view why) {
  if (wanted == proto::TARGET_UNSPECIFIED || wanted == kernel.target()) return absl::OkStatus();
  return absl::InvalidArgumentError(fmt::format("{} is a kernel for {}, and {} {}",
                                                kernel.file_name(), TargetWord(kernel.target()),
                                                why, TargetWord(wanted)));
}

absl::StatusOr<DimOverrides> ReadDimOverrides(const std::vector<std::string>& assignments) {
  DimOverrides overrides;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos || equals == 0) {
      return BadValue("--set", assignment, "DIM=N, such as rows=8192");
    }
    const std::string dim(front::Trimmed(std::string_view(assignment).substr(0, equals)));
    const std::string text = assignment.substr(equals + 1);
    const absl::StatusOr<int64_t> size = IntegerIn(text);
    if (!size.ok() || *size < 0) {
      return absl::InvalidArgumentError(fmt::format(
          "--set {} takes a whole number from 0 up, not {}{}{}", dim, front::Quoted(text),
          size.ok() ? "" : ": ", std::string(size.status().message())));
    }
    WarnOfLeadingZero(fmt::format("--set {}=", dim), text, *size);
    if (!overrides.emplace(front::AsciiName(dim), *size).second) {
      return absl::InvalidArgumentError(fmt::format("--set gives '{}' twice", dim));
    }
  }
  return overrides;
}

absl::Status ApplySearchFlags(const SearchFlags& flags, proto::Settings& settings) {
  LR_RETURN_IF_ERROR(ApplyLimits(flags, settings));
  LR_RETURN_IF_ERROR(ApplyArchive(flags, *settings.mutable_archive()));
  if (flags.seed) {
    LR_ASSIGN_OR_RETURN(const uint64_t seed, ReadSeed(flags.seed));
    settings.set_seed(seed);
  }
  if (flags.target) {
    LR_ASSIGN_OR_RETURN(const proto::Target target, ReadTarget(flags.target));
    settings.set_target(target);
  }
  if (flags.emitters) {
    const std::vector<std::string> names = absl::StrSplit(*flags.emitters, ',');
    LR_RETURN_IF_ERROR(CheckEmitterNames(names));
    settings.mutable_emitters()->Assign(names.begin(), names.end());
  }
  if (flags.sanitizer) settings.set_no_sanitizer(!*flags.sanitizer);
  if (flags.counters) settings.set_no_counters(!*flags.counters);
  if (flags.peers) settings.set_no_peers(!*flags.peers);
  if (flags.starter) settings.set_no_starter(!*flags.starter);
  if (flags.knowledge) LR_RETURN_IF_ERROR(ApplyKnowledge(*flags.knowledge, settings));
  return absl::OkStatus();
}

absl::StatusOr<proto::Settings> SettingsForResume(const SearchFlags& flags,
                                                  proto::Settings settings) {
  settings.set_version(LANDRACE_VERSION);
  LR_RETURN_IF_ERROR(ApplySearchFlags(flags, settings));
  LR_RETURN_IF_ERROR(ApplyLlmFlags(flags.llm, settings, flags.emitters.has_value()));
  return settings;
}

void ApplyDefaultKnowledge(proto::Settings& settings) {
  const absl::StatusOr<std::filesystem::path> folder = DefaultKnowledgeFolder();
  if (folder.ok() && IsUtf8(folder->string())) {
    settings.set_knowledge(folder->string());
  } else {
    Tell(
        "warning: no folder is known for the knowledge base, so none is used; give --knowledge "
        "DIR");
  }
}

void BeginWithStarter(const std::filesystem::path& folder) {
  const absl::Status status = ImportStarterIfNew(folder, std::chrono::seconds(10));
  if (!status.ok()) Tell("warning: no starter pack: " + std::string(status.message()));
}

proto::Settings DefaultSettings() {
  proto::Settings defaults;
  defaults.set_budget_seconds(kDefaultBudgetSeconds);
  defaults.set_seed(*ReadSeed(std::nullopt));
  for (const std::string& name : EmitterNames()) defaults.add_emitters(name);
  defaults.set_run_id(fmt::format(
      "{}-{:08x}", absl::FormatTime("%Y%m%d-%H%M%S", absl::Now(), absl::LocalTimeZone()),
      *ReadSeed(std::nullopt)));
  return defaults;
}

absl::StatusOr<proto::Settings> SettingsForRun(const SearchFlags& flags) {
  proto::Settings defaults = DefaultSettings();
  if (!flags.knowledge) ApplyDefaultKnowledge(defaults);
  return SettingsForResume(flags, defaults);
}

absl::StatusOr<Staffing> ReadStaffing(const SearchFlags& flags) {
  Staffing staffing;
  if (flags.listen) {
    LR_RETURN_IF_ERROR(ParseHostAndPort(*flags.listen).status());
    staffing.listen = *flags.listen;
  }
  if (flags.local_workers) {
    LR_ASSIGN_OR_RETURN(const int64_t count,
                        ReadInteger("--local-workers", *flags.local_workers, 0, 64));
    staffing.local_workers = static_cast<int>(count);
  }
  return staffing;
}

absl::StatusOr<Staffing> ReadStaffing(const Invocation& invocation) {
  LR_ASSIGN_OR_RETURN(Staffing staffing, ReadStaffing(invocation.search));
  staffing.service = invocation.service;
  staffing.folder = invocation.out.value_or(invocation.folder);
  return staffing;
}

}  // namespace landrace
