#include "cli/flags/settings.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "archive/archive.h"
#include "cli/flags/flag_values.h"
#include "cli/shell/words.h"
#include "emitters/registry.h"
#include "knowledge/folder.h"
#include "knowledge/starter.h"
#include "task/source_text.h"

namespace landrace {
namespace {

constexpr double kDefaultBudgetSeconds = 30;
constexpr int kDefaultIslands = 4;
constexpr int kDefaultMigration = 32;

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
  if (flags.bandit) archive.set_no_bandit(!*flags.bandit);
  return ApplySelection(flags, archive);
}

// Settings with any other text could be stored, and then not be read.
bool IsUtf8(const std::string& text) { return front::AsUtf8(text) == text; }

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
  *defaults.mutable_archive() = DefaultArchiveSettings();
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

}  // namespace landrace
