#include "emitters/scout.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "archive/fitness.h"
#include "emitters/generated.h"
#include "emitters/mutations.h"
#include "generator/named_cuts.h"
#include "knowledge/designs.h"
#include "knowledge/workload.h"

namespace landrace {
namespace {

constexpr int kStepsOfAClimb = 12;  // Bounds the time that one call spends generating.

}  // namespace

Scout::Scout(const SearchView& view, const std::vector<PastSearch>& past)
    : view_(view),
      outline_(OutlineOf(view.task, DefaultRewrites(view.task, view.state.binding().device()))),
      stage_(outline_.Main()),
      forecast_(DescribeWorkload(view.task), past) {
  forecast_.Update({});
  Consider({});
}

std::vector<float> Scout::VectorOf(const Genome& genome) const {
  proto::StageSchedule schedule = stage_.schedule;
  const std::string prefix = stage_.label + ".";
  for (const auto& [name, value] : genome) {
    if (name.starts_with(prefix)) (*schedule.mutable_genes())[GeneKind(name)] = value;
    // With one more launch, the stage is no longer the one that was described.
    if (value == "store" || value == "own") schedule.set_share(schedule.share() / 2);
  }
  return ScheduleVector(schedule);
}

Scout::Prospect& Scout::ProspectOf(const Genome& genome) {
  const auto [entry, is_new] = prospects_.try_emplace(genome);
  if (is_new) {
    entry->second.probe.vector = VectorOf(genome);
    entry->second.design = DesignOf(genome, stage_.label);
    entry->second.badness = forecast_.Predict(entry->second.probe);
  }
  return entry->second;
}

// Generating is what costs time, so a genome's neighbours are judged as they stand, and settled
// only when they lead.
void Scout::Consider(const Genome& genome, double promise) {
  const auto generated = Generate(view_.task, view_.state.binding().device(), genome);
  if (!generated.ok() || generated->genome != genome) ProspectOf(genome).closed = true;
  if (!generated.ok()) return;
  Prospect& prospect = ProspectOf(generated->genome);
  if (promise > 0) designs_[prospect.design] = std::max(designs_[prospect.design], promise);
  if (std::exchange(prospect.settled, true)) return;
  // With other cuts it has other stages, of which the forecast knows nothing.
  if (std::any_of(outline_.cuts.begin(), outline_.cuts.end(), [&](const Gene& cut) {
        const auto own = generated->genome.find(cut.name);
        return own != generated->genome.end() && own->second == "store" &&
               cut.values[cut.chosen] != "store";
      })) {
    return;
  }
  const Genes& genes = generated->genes;
  for (int g = 0; g < std::ssize(genes); ++g) {
    if (!genes[g].name.starts_with(stage_.label + ".")) continue;
    for (const Genome& change : NearChanges(genes, g)) ProspectOf(change);
  }
}

// A candidate without a result is taken to have just missed, as only then does the next one matter.
std::vector<double> Scout::Slowdowns() const {
  constexpr double kJustMissed = 1.07;
  constexpr double kFailed = 3;
  constexpr double kRoomLeft = 1.02;  // Between the best so far and the best there is.
  const std::vector<const proto::Candidate*> best = view_.state.Fittest(1);
  std::vector<double> slowdowns;
  for (const auto& [id, genome] : own_) {
    const proto::Candidate& candidate = *view_.state.Find(id);
    slowdowns.push_back(candidate.has_search()
                            ? kRoomLeft * Fitness(best[0]->search()) / Fitness(candidate.search())
                        : view_.state.unanswered().contains(id) ? kJustMissed
                                                                : kFailed);
  }
  return slowdowns;
}

absl::Status Scout::CatchUp() {
  while (const proto::Candidate* candidate = view_.state.Find(seen_ + 1)) {
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, view_.proposal_of(*candidate));
    const Genome genome(proposal.genome().begin(), proposal.genome().end());
    ++seen_;
    if (genome.empty() || IsPlainGenome(genome)) continue;
    ProspectOf(genome).closed = true;
    forecast_.AddOwn(VectorOf(genome));
    own_[seen_] = genome;
  }
  forecast_.Update(Slowdowns());
  for (auto& [genome, prospect] : prospects_) {
    if (!prospect.closed) prospect.badness = forecast_.Predict(prospect.probe);
  }
  for (const proto::Candidate* leader : view_.state.Fittest(3)) {
    const auto own = own_.find(leader->id());
    if (own != own_.end() && !ProspectOf(own->second).settled) Consider(own->second);
  }
  return absl::OkStatus();
}

Scout::Prospects::iterator Scout::MostPromising(const std::string* design, bool settled_only) {
  // A design is a novelty in itself, and is judged fairly only by its likeliest schedule.
  const auto badness = [&](const Prospect& prospect) {
    return design != nullptr ? prospect.probe.expected : prospect.badness;
  };
  auto best = prospects_.end();
  for (auto next = prospects_.begin(); next != prospects_.end(); ++next) {
    if (next->second.closed || (settled_only && !next->second.settled)) continue;
    if (design != nullptr && next->second.design != *design) continue;
    if (best == prospects_.end() || badness(next->second) < badness(best->second)) best = next;
  }
  return best;
}

Emission Scout::Next() {
  if (view_.state.candidates().size() >= kScoutedCandidates) return std::nullopt;
  LR_RETURN_IF_ERROR(CatchUp());
  return Climb(nullptr);
}

Emission Scout::NextOfAnotherDesign() {
  constexpr double kForEachTry = 0.35;
  constexpr double kLeastClaim = 0.03;
  if (designs_.empty() || view_.state.candidates().size() >= kScoutedCandidates)
    return std::nullopt;
  LR_RETURN_IF_ERROR(CatchUp());
  std::map<std::string, std::vector<double>> tries;
  const std::vector<double> slowdowns = Slowdowns();
  auto slowdown = slowdowns.begin();
  for (const auto& [id, genome] : own_) tries[ProspectOf(genome).design].push_back(*slowdown++);
  double most = 0;
  for (const auto& [design, promise] : designs_) most = std::max(most, promise);
  std::multimap<double, std::string, std::greater<>> claims;
  for (const auto& [design, promise] : designs_) {
    const std::vector<double>& own = tries[design];
    const double behind = own.empty() ? 1 : *std::min_element(own.begin(), own.end());
    claims.emplace(
        std::sqrt(promise / most) * std::pow(kForEachTry, own.size()) / std::pow(behind, 3),
        design);
  }
  for (const auto& [claim, design] : claims) {
    if (claim < kLeastClaim) break;
    LR_ASSIGN_OR_RETURN(auto proposal, Climb(&design));
    if (proposal) return proposal;
  }
  return std::nullopt;
}

Emission Scout::Climb(const std::string* design) {
  const proto::Device& device = view_.state.binding().device();
  for (int step = 0;; ++step) {
    const auto best = MostPromising(design, /*settled_only=*/step >= kStepsOfAClimb);
    if (best == prospects_.end()) return std::nullopt;
    if (!best->second.settled) {
      Consider(best->first);
      continue;
    }
    best->second.closed = true;
    LR_ASSIGN_OR_RETURN(Generated generated, Generate(view_.task, device, best->first));
    if (auto proposal = ProposalIfNew(std::move(generated), view_.state)) return proposal;
  }
}

}  // namespace landrace
