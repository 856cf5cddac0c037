#include "knowledge/lessons.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <set>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "knowledge/changes.h"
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

proto::Attempt AttemptOf(const SearchLog& log, const proto::SearchRecord& search,
                         const proto::Candidate& candidate, ChangeReader& changes) {
  proto::Attempt attempt;
  attempt.set_id(AttemptId(log, candidate));
  attempt.set_revision(LastEventOf(candidate));
  *attempt.mutable_origin() = search.origin();
  attempt.mutable_origin()->set_candidate(candidate.id());
  *attempt.mutable_workload() = search.workload();
  *attempt.mutable_device() = search.device();
  attempt.set_verdict(candidate.verdict());
  const proto::Candidate* base = changes.Describe(candidate, attempt);
  if (base == nullptr) return attempt;
  attempt.set_revision(std::max(attempt.revision(), LastEventOf(*base)));
  attempt.set_bottleneck(base->profile().bottleneck());
  if (base->has_search() && candidate.has_search()) {
    attempt.set_speedup(Fitness(candidate.search()) / Fitness(base->search()));
    attempt.set_reverse_bottleneck(candidate.profile().bottleneck());
  } else {
    attempt.clear_reverse();
  }
  return attempt;
}

// Kernels that differ only in these are variants of one design.
bool IsFineTuning(const std::string& kind) {
  static const std::set<std::string> kinds = {"loads", "stores", "occupancy", "steps", "align",
                                              "math",  "rows",   "grid",      "split"};
  return kinds.contains(kind);
}

std::string DesignOf(const KernelChoices& choices) {
  std::string design = std::to_string(choices.source);
  if (!choices.genome.empty()) design.clear();
  for (const auto& [name, value] : choices.genome) {
    if (!IsFineTuning(GeneKind(name))) design += value + " ";
  }
  for (const auto& [name, value] : choices.params) design += fmt::format(" {}", value);
  return design;
}

// The fastest of each design, as which design wins changes with the sizes.
void AddRecipes(const SearchLog& log, const ChangeReader& changes, proto::SearchRecord& search) {
  constexpr int kMostRecipes = 12;
  constexpr double kLargestSlowdown = 1.3;
  const auto fittest = log.state.Fittest(log.state.candidates().size());
  std::set<std::string> designs;
  for (const proto::Candidate* candidate : fittest) {
    const double slowdown = Fitness(fittest[0]->search()) / Fitness(candidate->search());
    if ((slowdown > kLargestSlowdown && !designs.empty()) || search.recipes_size() == kMostRecipes)
      break;
    const KernelChoices& choices = changes.ChoicesOf(candidate->id());
    if (IsPlainGenome(choices.genome) || (choices.genome.empty() && choices.params.empty()) ||
        !designs.insert(DesignOf(choices)).second) {
      continue;
    }
    proto::Recipe& recipe = *search.add_recipes();
    if (choices.genome.empty()) {
      recipe.mutable_params()->insert(choices.params.begin(), choices.params.end());
      recipe.set_source(choices.source);
    } else {
      recipe = RecipeOf(log.task, log.state.binding().device(), choices.genome);
    }
    recipe.set_attempt(AttemptId(log, *candidate));
    recipe.set_slowdown(slowdown);
  }
}

// The fastest few, and an even spread of the rest.
void AddSamples(const SearchLog& log, const ChangeReader& changes, proto::SearchRecord& search) {
  constexpr size_t kFastest = 24;
  constexpr size_t kOthers = 64;
  constexpr double kFailed = 3;
  const std::vector<const proto::Candidate*> best = log.state.Fittest(1);
  std::vector<std::pair<double, int64_t>> ranked;
  for (const proto::Candidate& candidate : log.state.candidates()) {
    const Genome& genome = changes.ChoicesOf(candidate.id()).genome;
    if (candidate.verdict() == proto::VERDICT_UNSPECIFIED || genome.empty() ||
        IsPlainGenome(genome))
      continue;
    ranked.emplace_back(
        candidate.has_search() ? Fitness(best[0]->search()) / Fitness(candidate.search()) : kFailed,
        candidate.id());
  }
  std::sort(ranked.begin(), ranked.end());
  const size_t stride = 1 + (ranked.size() - std::min(ranked.size(), kFastest + 1)) / kOthers;
  for (size_t k = 0; k < ranked.size(); k += k < kFastest ? 1 : stride) {
    proto::Sample& sample = *search.add_samples();
    *sample.mutable_stage() =
        OutlineOf(log.task, changes.ChoicesOf(ranked[k].second).genome).Main().schedule;
    sample.set_slowdown(ranked[k].first);
  }
}

void AddUses(const SearchLog& log, const proto::Candidate& candidate,
             const std::vector<std::string>& advice, proto::SearchRecord& search) {
  for (const std::string& followed : advice) {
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
  const proto::Device& device = log.state.binding().device();
  search.mutable_device()->set_name(device.name());
  search.mutable_device()->set_target(device.target());
  search.mutable_device()->set_is_cpu(device.is_cpu());
  search.set_evaluations(log.state.evaluations());
  return search;
}

absl::StatusOr<Lessons> LessonsOf(const SearchLog& log) {
  Lessons lessons;
  proto::SearchRecord& search = lessons.searches.emplace_back(SearchHeading(log));
  ChangeReader changes(log.task, log.state);
  for (const proto::Candidate& candidate : log.state.candidates()) {
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, log.proposal_of(candidate));
    changes.Add(proposal);
  }
  for (const proto::Candidate& candidate : log.state.candidates()) {
    if (candidate.verdict() == proto::VERDICT_UNSPECIFIED) continue;
    lessons.attempts.push_back(AttemptOf(log, search, candidate, changes));
    AddUses(log, candidate, changes.ChoicesOf(candidate.id()).advice, search);
  }
  AddRecipes(log, changes, search);
  AddSamples(log, changes, search);
  return lessons;
}

}  // namespace landrace
