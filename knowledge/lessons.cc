#include "knowledge/lessons.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>
#include <utility>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "generator/named_cuts.h"
#include "knowledge/changes.h"
#include "knowledge/designs.h"
#include "knowledge/outline.h"
#include "knowledge/recipes.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr std::string_view kRecipePrefix = "recipe:";

uint64_t LastEventOf(const proto::Candidate& candidate) {
  return std::max(candidate.verdict_event(), candidate.counters_event());
}

// The clock readings tell apart the candidates that two copies of a run went on to measure.
uint64_t AttemptId(const SearchLog& log, const proto::Candidate& candidate) {
  return ContentHash(fmt::format("{} {} {} {} {} {}", log.run, candidate.proposal_event(),
                                 candidate.source_hash(), candidate.emit_seconds(),
                                 candidate.compile_seconds(), candidate.device_seconds()));
}

// Nothing if the taker has it already, which is known before the costly part.
absl::StatusOr<std::optional<proto::Attempt>> AttemptOf(const SearchLog& log,
                                                        const proto::SearchRecord& search,
                                                        const proto::Candidate& candidate,
                                                        const LessonTaker& taker,
                                                        ChangeReader& changes) {
  const std::optional<proto::Candidate> base = changes.BaseOf(candidate);
  proto::Attempt attempt;
  attempt.set_id(AttemptId(log, candidate));
  attempt.set_revision(std::max(LastEventOf(candidate), base ? LastEventOf(*base) : 0));
  attempt.set_verdict(candidate.verdict());
  LR_ASSIGN_OR_RETURN(const bool wanted, taker.wants(attempt));
  if (!wanted) return std::nullopt;
  *attempt.mutable_origin() = search.origin();
  attempt.mutable_origin()->set_candidate(candidate.id());
  *attempt.mutable_workload() = search.workload();
  *attempt.mutable_device() = search.device();
  LR_RETURN_IF_ERROR(changes.Describe(base, candidate, attempt));
  if (!base) return attempt;
  attempt.set_bottleneck(base->profile().bottleneck());
  if (base->has_search() && candidate.has_search()) {
    attempt.set_speedup(Fitness(candidate.search()) / Fitness(base->search()));
    attempt.set_reverse_bottleneck(candidate.profile().bottleneck());
  } else {
    attempt.clear_reverse();
  }
  // A change to a schedule that has failed is not to blame for failing too.
  if (changes.IsScheduled(base->id()) && changes.IsScheduled(candidate.id()) &&
      base->verdict() != proto::VERDICT_CORRECT) {
    attempt.mutable_technique()->clear_key();
  }
  return attempt;
}

// What was carried over from another run is that run's to teach.
bool IsAnAttempt(const proto::Candidate& candidate) {
  return candidate.verdict() != proto::VERDICT_UNSPECIFIED && !candidate.carried();
}

// Kernels that differ only in these are much the same.
bool IsFineTuning(const std::string& kind) {
  static const std::set<std::string> kinds = {"loads", "stores", "occupancy", "steps", "align",
                                              "math",  "rows",   "grid",      "split"};
  return kinds.contains(kind);
}

std::string VariantOf(const KernelChoices& choices) {
  std::string design = std::to_string(choices.source);
  if (!choices.genome.empty()) design.clear();
  for (const auto& [name, value] : choices.genome) {
    if (!IsFineTuning(GeneKind(name))) design += value + " ";
  }
  if (choices.written) return design;
  for (const auto& [name, value] : choices.params) design += fmt::format(" {}", value);
  return design;
}

// Only the best few files are worth their room.
absl::Status KeepWrittenFile(const SearchLog& log, const ChangeReader& changes, int64_t id,
                             const proto::SearchRecord& search, proto::Recipe& recipe) {
  constexpr int kMostFiles = 2;
  if (std::count_if(search.recipes().begin(), search.recipes().end(),
                    [](const auto& other) { return !other.file().empty(); }) == kMostFiles) {
    return absl::OkStatus();
  }
  LR_ASSIGN_OR_RETURN(const proto::Proposal first, changes.FirstOfFile(id));
  if (first.kernel().source().size() > kLargestKeptFile) return absl::OkStatus();
  recipe.set_file(first.kernel().source());
  recipe.set_idea(first.idea());
  recipe.set_signature(SignatureOf(log.task, first.kernel().target()));
  return absl::OkStatus();
}

// The fastest few variants, and the fastest of each design, as which wins changes with the sizes.
absl::Status AddRecipes(const SearchLog& log, ChangeReader& changes, proto::SearchRecord& search) {
  constexpr int kMostVariants = 10;
  constexpr int kMostRecipes = 20;
  constexpr int kMostRanked = 2000;
  constexpr double kLargestSlowdown = 1.3;
  const auto fittest = log.state.Fittest(kMostRanked);
  const proto::Device& device = log.state.binding().device();
  const Outline outline =
      log.task.has_graph() ? OutlineOf(log.task, DefaultRewrites(log.task, device)) : Outline();
  const std::string stage = outline.stages.empty() ? "" : outline.Main().label;
  std::set<std::string> variants;
  std::set<std::string> designs;
  for (const proto::Candidate* candidate : fittest) {
    const double slowdown = Fitness(fittest[0]->search()) / Fitness(candidate->search());
    if ((slowdown > kLargestSlowdown && !designs.empty()) || search.recipes_size() == kMostRecipes)
      break;
    LR_ASSIGN_OR_RETURN(const KernelChoices* read, changes.ChoicesOf(candidate->id()));
    const KernelChoices& choices = *read;
    if (IsPlainGenome(choices.genome) ||
        (choices.genome.empty() && choices.params.empty() && !choices.written) ||
        !variants.insert(VariantOf(choices)).second) {
      continue;
    }
    const bool new_design = designs.insert(DesignOf(choices.genome, stage)).second;
    if (!new_design && search.recipes_size() >= kMostVariants) continue;
    proto::Recipe recipe;
    if (choices.written) {
      LR_RETURN_IF_ERROR(KeepWrittenFile(log, changes, candidate->id(), search, recipe));
      if (recipe.file().empty()) continue;
    }
    if (choices.genome.empty()) {
      recipe.mutable_params()->insert(choices.params.begin(), choices.params.end());
      recipe.set_source(choices.source);
    } else {
      recipe = RecipeOf(log.task, device, choices.genome);
    }
    recipe.set_attempt(AttemptId(log, *candidate));
    recipe.set_slowdown(slowdown);
    *search.add_recipes() = std::move(recipe);
  }
  return absl::OkStatus();
}

// The fastest few, and an even spread of the rest.
absl::Status AddSamples(const SearchLog& log, ChangeReader& changes, proto::SearchRecord& search) {
  constexpr size_t kFastest = 24;
  constexpr size_t kOthers = 64;
  constexpr double kFailed = 3;
  const std::vector<const proto::Candidate*> best = log.state.Fittest(1);
  std::vector<std::pair<double, int64_t>> ranked;
  for (const proto::Candidate& candidate : log.state.candidates()) {
    if (candidate.verdict() == proto::VERDICT_UNSPECIFIED || !changes.IsScheduled(candidate.id()))
      continue;
    ranked.emplace_back(
        candidate.has_search() ? Fitness(best[0]->search()) / Fitness(candidate.search()) : kFailed,
        candidate.id());
  }
  std::sort(ranked.begin(), ranked.end());
  const size_t stride = 1 + (ranked.size() - std::min(ranked.size(), kFastest + 1)) / kOthers;
  for (size_t k = 0; k < ranked.size(); k += k < kFastest ? 1 : stride) {
    LR_ASSIGN_OR_RETURN(const KernelChoices* choices, changes.ChoicesOf(ranked[k].second));
    proto::Sample& sample = *search.add_samples();
    *sample.mutable_stage() = OutlineOf(log.task, choices->genome).Main().schedule;
    sample.set_slowdown(ranked[k].first);
  }
  return absl::OkStatus();
}

void AddUses(const SearchLog& log, const proto::Candidate& candidate,
             const proto::Proposal& proposal, proto::SearchRecord& search) {
  for (const std::string& followed : proposal.advice()) {
    if (!followed.starts_with(kRecipePrefix)) continue;
    uint64_t recipe = 0;
    std::from_chars(followed.data() + kRecipePrefix.size(), followed.data() + followed.size(),
                    recipe, 16);
    proto::RecipeUse& use = *search.add_uses();
    use.set_recipe(recipe);
    use.set_attempt(AttemptId(log, candidate));
    if (!candidate.has_search()) continue;
    use.set_slowdown(Fitness(log.state.Fittest(1)[0]->search()) / Fitness(candidate.search()));
  }
}

}  // namespace

std::string RecipeAdvice(const proto::Recipe& recipe) {
  return fmt::format("{}{:016x}", kRecipePrefix, recipe.attempt());
}

proto::DeviceModel ModelOf(const proto::Device& device) {
  proto::DeviceModel model;
  model.set_name(device.name());
  model.set_target(device.target());
  model.set_is_cpu(device.is_cpu());
  return model;
}

proto::SearchRecord SearchHeading(const SearchLog& log) {
  proto::SearchRecord search;
  search.set_id(ContentHash(log.run + " " + log.place));
  for (const proto::Candidate& candidate : log.state.candidates()) {
    search.set_watermark(search.watermark() * 31 + AttemptId(log, candidate) +
                         LastEventOf(candidate));
  }
  search.mutable_origin()->set_run(log.run);
  search.mutable_origin()->set_task(log.task.name);
  *search.mutable_workload() = DescribeWorkload(log.task);
  *search.mutable_device() = ModelOf(log.state.binding().device());
  search.set_evaluations(log.state.evaluations());
  return search;
}

absl::Status HandOverLessons(const SearchLog& log, const LessonTaker& taker) {
  proto::SearchRecord search = SearchHeading(log);
  ChangeReader changes(log.task, log.state, log.proposal_of);
  for (const proto::Candidate& candidate : log.state.candidates()) {
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, log.proposal_of(candidate));
    changes.Add(proposal);
    if (IsAnAttempt(candidate)) AddUses(log, candidate, proposal, search);
  }
  Lessons lessons;
  for (const proto::Candidate& candidate : log.state.candidates()) {
    if (!IsAnAttempt(candidate)) continue;
    LR_ASSIGN_OR_RETURN(auto attempt, AttemptOf(log, search, candidate, taker, changes));
    if (attempt) lessons.attempts.push_back(*std::move(attempt));
    if (lessons.attempts.size() < taker.slice) continue;
    LR_RETURN_IF_ERROR(taker.take(std::exchange(lessons, {})));
    changes.Forget();
  }
  LR_RETURN_IF_ERROR(AddRecipes(log, changes, search));
  LR_RETURN_IF_ERROR(AddSamples(log, changes, search));
  lessons.searches.push_back(std::move(search));
  return taker.take(std::move(lessons));
}

absl::StatusOr<Lessons> LessonsOf(const SearchLog& log) {
  Lessons all;
  const auto keep = [&](Lessons lessons) {
    all = std::move(lessons);
    return absl::OkStatus();
  };
  LR_RETURN_IF_ERROR(HandOverLessons(
      log, {[](const proto::Attempt&) { return true; }, keep, std::numeric_limits<size_t>::max()}));
  return all;
}

}  // namespace landrace
