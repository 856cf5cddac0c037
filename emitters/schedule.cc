#include "emitters/schedule.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "archive/fitness.h"
#include "archive/selection.h"
#include "emitters/gene_gradient.h"
#include "emitters/generated.h"
#include "emitters/mutations.h"
#include "emitters/neighbours.h"
#include "emitters/pedigree.h"
#include "emitters/space_walk.h"
#include "knowledge/advice.h"
#include "knowledge/tip_shelf.h"

namespace landrace {
namespace {

constexpr int kTriesPerCall = 12;  // Bounds the time that one call spends generating.
constexpr int kNearLeaders = 4;    // Of the fittest candidates, and again of the elites.
constexpr int kMostExplored = 16;
constexpr int kAwaitedCentres = 3;
constexpr double kDeficitOfAGuess = 0.02;  // For each that was proposed before it.

// A genome's hash is the sum of these, so its genes give it too.
uint64_t ChoiceHash(const std::string& name, const std::string& value) {
  const std::hash<std::string> hash;
  const uint64_t both = hash(name) * 0x9e3779b97f4a7c15 + hash(value);
  return (both ^ (both >> 32)) * 0xd6e8feb86659fd93;
}

uint64_t GenomeHash(const Genome& genome) {
  uint64_t hash = 0;
  for (const auto& [name, value] : genome) hash += ChoiceHash(name, value);
  return hash;
}

uint64_t GenomeHash(const Genes& genes) {
  uint64_t hash = 0;
  for (const Gene& gene : genes) hash += ChoiceHash(gene.name, gene.values[gene.chosen]);
  return hash;
}

// Whether a dozen results have come since the candidate `since`, and since the first that was
// nearly as fast as the best.
bool HasStalled(const TaskState& state, int64_t since) {
  constexpr int kLull = 12;
  constexpr int kCompared = 8;
  constexpr double kNearlyAsFast = 0.98;
  const std::vector<const proto::Candidate*> fittest = state.Fittest(kCompared);
  const int64_t answered = state.candidates().size() - std::ssize(state.unanswered());
  return std::ranges::any_of(fittest, [&](const proto::Candidate* one) {
    return answered - std::max(one->id(), since) >= kLull &&
           Fitness(one->search()) > kNearlyAsFast * Fitness(fittest[0]->search());
  });
}

class ScheduleEmitter final : public Emitter {
 public:
  ScheduleEmitter(ScheduleSpace space, const SearchView& view)
      : space_(std::move(space)),
        view_(view),
        state_(view.state),
        pedigree_(view, [this](const Genome& genome) { return GenesRead(genome); }) {}

  std::vector<Arm> Arms() const override;
  Emission Propose(const std::string& arm, Rng& rng) override;
  bool UsedUp() const override { return !space_.generate || walk_.done(); }

 private:
  struct Operator {
    std::string_view name;
    Arm::Turn turn;
    double share;
    Emission (ScheduleEmitter::*propose)(Rng&);
  };
  static const std::array<Operator, 10> kOperators;

  Emission Seed(Rng& rng);
  Emission SumOfGains(Rng& rng);
  Emission BestNeighbour(Rng& rng);
  Emission Step(Rng& rng);
  Emission Switch(Rng& rng);
  Emission Factor(Rng& rng);
  Emission Cross(Rng& rng);
  Emission Sample(Rng& rng);
  Emission Explore(Rng& rng);
  Emission Walk(Rng& rng);

  using Mutation = std::function<std::optional<Genome>(const Genes&, const Parent&)>;
  Emission Breed(double leader_chance, Rng& rng, const Mutation& mutate);
  std::optional<proto::Proposal> Try(const Genome& genome, const Parent& parent);
  std::optional<proto::Proposal> IfNew(absl::StatusOr<Generated> generated, const Parent& parent);
  // True only the first time, as a genome always gives the same source.
  bool Unseen(uint64_t genome) { return genomes_.insert(genome).second; }
  Genes GenesRead(const Genome& genome) const;
  absl::Status LearnFromResults();
  absl::StatusOr<std::vector<Centre>> Centres();
  const Leanings* LeaningsOf(int64_t id, const Genes& genes);
  Parent AsParent(const proto::Candidate& candidate) const;
  Parent NoParent() const;
  const Advice& advice() const {
    return view_.advisor->Advise(view_.task, state_.binding().device());
  }
  bool has_gradients() const { return !state_.archive().settings().no_gradients(); }
  const Descriptors& descriptors() const { return state_.archive().descriptors(); }

  ScheduleSpace space_;
  const SearchView& view_;
  const TaskState& state_;
  Pedigree pedigree_;
  bool seeds_ordered_ = false;
  size_t next_seed_ = 0;
  int64_t last_seed_ = 0;  // The count of candidates when the seeds ran out.
  int explored_ = 0;
  SpaceWalk walk_;
  Neighbours neighbours_;
  GeneGradient gradient_;
  std::optional<ParentSelector> parents_;  // For one call.
  std::map<std::pair<int64_t, proto::Bottleneck>, Leanings> leanings_;
  std::unordered_set<uint64_t> genomes_;  // Those known to give nothing new.
};

const std::array<ScheduleEmitter::Operator, 10> ScheduleEmitter::kOperators = {{
    {"seed", Arm::Turn::kOpening, 0, &ScheduleEmitter::Seed},
    {"sum", Arm::Turn::kShared, 4, &ScheduleEmitter::SumOfGains},
    {"neighbour", Arm::Turn::kShared, 0.62, &ScheduleEmitter::BestNeighbour},
    {"factor", Arm::Turn::kShared, 0.11, &ScheduleEmitter::Factor},
    {"step", Arm::Turn::kShared, 0.09, &ScheduleEmitter::Step},
    {"switch", Arm::Turn::kShared, 0.07, &ScheduleEmitter::Switch},
    {"cross", Arm::Turn::kShared, 0.08, &ScheduleEmitter::Cross},
    {"sample", Arm::Turn::kShared, 0.03, &ScheduleEmitter::Sample},
    {"explore", Arm::Turn::kShared, 0.5, &ScheduleEmitter::Explore},
    {"walk", Arm::Turn::kLastResort, 1, &ScheduleEmitter::Walk},
}};

std::vector<Arm> ScheduleEmitter::Arms() const {
  std::vector<Arm> arms;
  arms.reserve(kOperators.size());
  for (const Operator& op : kOperators) arms.push_back({std::string(op.name), op.turn, op.share});
  return arms;
}

Emission ScheduleEmitter::Propose(const std::string& arm, Rng& rng) {
  if (UsedUp()) return std::nullopt;
  for (const Operator& op : kOperators) {
    if (op.name != arm) continue;
    parents_.emplace(state_.archive());
    LR_ASSIGN_OR_RETURN(auto proposal, (this->*op.propose)(rng));
    if (proposal) pedigree_.Expect(*proposal);
    return proposal;
  }
  return absl::InternalError("the schedule emitter has no arm " + arm);
}

Emission ScheduleEmitter::Seed(Rng& /*rng*/) {
  if (!std::exchange(seeds_ordered_, true) && !space_.seeds.empty()) {
    Genes genes;
    const auto guess = space_.generate(space_.seeds[0], &genes, [](const Genes&) { return true; });
    if (guess.ok()) {
      pedigree_.SetFirstGuess(ProposalFrom(*guess, state_.binding().device().target()).kernel());
    }
    if (view_.advisor != nullptr) {
      DropLosingSeeds(genes,
                      LeaningsFor(advice(), view_.task, genes, proto::BOTTLENECK_UNSPECIFIED),
                      space_.seeds);
    }
  }
  while (next_seed_ < space_.seeds.size()) {
    if (auto proposal = Try(space_.seeds[next_seed_++], NoParent())) return proposal;
  }
  last_seed_ = state_.candidates().size();
  return std::nullopt;
}

Emission ScheduleEmitter::SumOfGains(Rng& rng) {
  if (!has_gradients()) return std::nullopt;
  LR_RETURN_IF_ERROR(LearnFromResults());
  LR_ASSIGN_OR_RETURN(const std::vector<Centre> centres, Centres());
  for (int attempt = 0; attempt < kTriesPerCall; ++attempt) {
    const std::optional<GeneGradient::Sum> sum = gradient_.Next(centres, rng);
    if (!sum) break;
    if (auto proposal = Try(sum->genome, AsParent(*state_.Find(sum->centre)))) return proposal;
  }
  return std::nullopt;
}

Emission ScheduleEmitter::BestNeighbour(Rng& rng) {
  LR_RETURN_IF_ERROR(LearnFromResults());
  LR_ASSIGN_OR_RETURN(const std::vector<Centre> centres, Centres());
  for (const Neighbour& next :
       neighbours_.Untried(centres, descriptors(), 2 * kTriesPerCall, rng)) {
    auto proposal = Try(WithValue(*next.genes, next.gene, next.value, next.follow),
                        AsParent(*state_.Find(next.centre)));
    neighbours_.MarkTried(next, proposal.has_value());
    if (!proposal) continue;
    const Leaning leaning = LeaningAt(next.leanings, next.gene, next.value);
    if (leaning.gain > 0) proposal->add_advice(InsightAdvice(leaning.insight));
    return proposal;
  }
  return std::nullopt;
}

Emission ScheduleEmitter::Step(Rng& rng) {
  return Breed(0, rng, [&](const Genes& genes, const Parent& parent) {
    return StepGene(genes, descriptors(), parent.gradient, rng, LeaningsOf(parent.id, genes));
  });
}

Emission ScheduleEmitter::Switch(Rng& rng) {
  return Breed(0, rng, [&](const Genes& genes, const Parent& parent) {
    return SwitchGene(genes, descriptors(), parent.gradient, rng, LeaningsOf(parent.id, genes));
  });
}

Emission ScheduleEmitter::Factor(Rng& rng) {
  return Breed(0.7, rng, [&](const Genes& genes, const Parent&) { return MoveFactor(genes, rng); });
}

Emission ScheduleEmitter::Cross(Rng& rng) {
  const std::optional<Parent> donor = parents_->Draw(rng);
  if (!donor) return std::nullopt;
  LR_ASSIGN_OR_RETURN(const Genes* donor_genes, pedigree_.GenesOf(donor->id));
  return Breed(0.7, rng, [&](const Genes& genes, const Parent&) {
    return TakeStage(genes, *donor_genes, rng);
  });
}

// Draws gene after gene, as each decides which others exist. A few rounds settle them all.
Emission ScheduleEmitter::Sample(Rng& rng) {
  Genome genome;
  const auto as_drawn = [&](const Gene& gene) {
    const auto drawn = genome.find(gene.name);
    return drawn != genome.end() && drawn->second == gene.values[gene.chosen];
  };
  for (int round = 0; round < kTriesPerCall; ++round) {
    Genes read;
    absl::StatusOr<Generated> generated = space_.generate(genome, &read, [&](const Genes& genes) {
      return std::all_of(genes.begin(), genes.end(), as_drawn) && Unseen(GenomeHash(genes));
    });
    bool settled = true;
    for (const Gene& gene : read) {
      if (as_drawn(gene)) continue;
      genome[gene.name] = gene.values[DrawBelow(gene.values.size(), rng)];
      settled = false;
    }
    if (!settled) continue;
    if (auto proposal = IfNew(std::move(generated), NoParent())) return proposal;
    genome.clear();
  }
  return std::nullopt;
}

// Random genomes often land in a new cell, but almost none leads, so they wait for a lull.
Emission ScheduleEmitter::Explore(Rng& rng) {
  if (explored_ == kMostExplored || !HasStalled(state_, last_seed_)) return std::nullopt;
  LR_ASSIGN_OR_RETURN(auto proposal, Sample(rng));
  explored_ += proposal ? 1 : 0;
  return proposal;
}

Emission ScheduleEmitter::Walk(Rng& /*rng*/) {
  for (int step = 0; step < 8 * kTriesPerCall && !walk_.done(); ++step) {
    Genes read;
    absl::StatusOr<Generated> generated = space_.generate(
        walk_.Current(), &read, [&](const Genes& genes) { return Unseen(GenomeHash(genes)); });
    walk_.Advance(read);
    if (auto proposal = IfNew(std::move(generated), NoParent())) return proposal;
  }
  return std::nullopt;
}

Emission ScheduleEmitter::Breed(double leader_chance, Rng& rng, const Mutation& mutate) {
  const std::vector<const proto::Candidate*> fittest = state_.Fittest(1);
  if (fittest.empty()) return std::nullopt;
  const Parent leader = AsParent(*fittest[0]);
  for (int attempt = 0; attempt < kTriesPerCall; ++attempt) {
    const std::optional<Parent> parent =
        DrawChance(leader_chance, rng) ? leader : parents_->Draw(rng);
    if (!parent) break;
    LR_ASSIGN_OR_RETURN(const Genes* genes, pedigree_.GenesOf(parent->id));
    const std::optional<Genome> child = mutate(*genes, *parent);
    if (!child) continue;
    if (auto proposal = Try(*child, *parent)) return proposal;
  }
  return std::nullopt;
}

std::optional<proto::Proposal> ScheduleEmitter::Try(const Genome& genome, const Parent& parent) {
  const uint64_t asked = GenomeHash(genome);
  if (!Unseen(asked)) return std::nullopt;
  const auto is_new = [&](const Genes& genes) {
    const uint64_t settled = GenomeHash(genes);
    return settled == asked || Unseen(settled);
  };
  return IfNew(space_.generate(genome, nullptr, is_new), parent);
}

Genes ScheduleEmitter::GenesRead(const Genome& genome) const {
  Genes genes;
  space_.generate(genome, &genes, [](const Genes&) { return false; }).IgnoreError();
  return genes;
}

// A rejected genome is no candidate, and costs no evaluation.
std::optional<proto::Proposal> ScheduleEmitter::IfNew(absl::StatusOr<Generated> generated,
                                                      const Parent& parent) {
  std::optional<proto::Proposal> proposal = ProposalIfNew(std::move(generated), state_);
  if (!proposal) return std::nullopt;
  proposal->set_parent(parent.id);
  proposal->set_island(parent.island);
  return proposal;
}

absl::Status ScheduleEmitter::LearnFromResults() {
  LR_ASSIGN_OR_RETURN(const std::vector<Pedigree::Change> changes, pedigree_.TakeChanges());
  for (const Pedigree::Change& change : changes) {
    if (change.of_one_gene) neighbours_.Learn(*change.before, change.after, change.gain);
    if (has_gradients() && !change.failed)
      gradient_.Learn(GenomeOf(*change.before), change.after, change.gain);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Centre>> ScheduleEmitter::Centres() {
  std::vector<const proto::Candidate*> near = state_.Fittest(kNearLeaders);
  std::vector<proto::Elite> elites = state_.archive().Elites();
  elites.resize(std::min<size_t>(elites.size(), kNearLeaders));
  for (const proto::Elite& elite : elites) {
    const proto::Candidate* candidate = state_.Find(elite.id());
    if (std::find(near.begin(), near.end(), candidate) == near.end()) near.push_back(candidate);
  }
  std::vector<Centre> centres;
  const auto add = [&](const proto::Candidate& candidate, double deficit) -> absl::Status {
    LR_ASSIGN_OR_RETURN(const Genes* genes, pedigree_.GenesOf(candidate.id()));
    centres.push_back({candidate.id(), genes, deficit, AsParent(candidate).gradient,
                       LeaningsOf(candidate.id(), *genes)});
    return absl::OkStatus();
  };
  for (const proto::Candidate* candidate : near) {
    const double deficit = std::log(Fitness(near[0]->search()) / Fitness(candidate->search()));
    LR_RETURN_IF_ERROR(add(*candidate, deficit));
  }
  if (near.size() > 1) return centres;
  // Idle compilers would otherwise get random genomes until the opening's first results are in.
  int guesses = 0;
  for (const int64_t id : state_.unanswered()) {
    if (guesses == kAwaitedCentres || !state_.Find(id)->opening()) break;
    LR_RETURN_IF_ERROR(add(*state_.Find(id), kDeficitOfAGuess * guesses++));
  }
  return centres;
}

const Leanings* ScheduleEmitter::LeaningsOf(int64_t id, const Genes& genes) {
  if (view_.advisor == nullptr) return nullptr;
  // A guess that was awaited has had no bottleneck to go by.
  const proto::Bottleneck bottleneck = state_.Find(id)->profile().bottleneck();
  const auto [entry, is_new] = leanings_.try_emplace({id, bottleneck});
  if (is_new) entry->second = LeaningsFor(advice(), view_.task, genes, bottleneck);
  return &entry->second;
}

Parent ScheduleEmitter::AsParent(const proto::Candidate& candidate) const {
  const Archive& archive = state_.archive();
  const int island = archive.IslandOf(candidate);
  return {candidate.id(), island,
          archive.GradientAt(island, archive.CellOf(candidate).value_or(0))};
}

// Candidates without a parent go to the islands in turn.
Parent ScheduleEmitter::NoParent() const {
  const int islands = static_cast<int>(state_.archive().islands().size());
  return {.island = state_.candidates().size() % islands};
}

}  // namespace

std::unique_ptr<Emitter> MakeScheduleEmitterOver(ScheduleSpace space, const SearchView& view) {
  return std::make_unique<ScheduleEmitter>(std::move(space), view);
}

std::unique_ptr<Emitter> MakeScheduleEmitter(const SearchView& view) {
  ScheduleSpace space;
  if (!view.task.has_graph()) return MakeScheduleEmitterOver(std::move(space), view);
  space.generate = [generator =
                        std::make_shared<TaskGenerator>(view.task, view.state.binding().device())](
                       const Genome& genome, Genes* genes_read, const ScheduleFilter& wanted) {
    return generator->Generate(genome, genes_read, wanted);
  };
  space.seeds = SeedGenomes(view.task, view.state.binding().device());
  return MakeScheduleEmitterOver(std::move(space), view);
}

}  // namespace landrace
