#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "archive/fitness.h"
#include "bench/ablation/designs.h"
#include "bench/ablation/gene_model.h"
#include "emitters/generated.h"
#include "emitters/mutations.h"
#include "generator/task_generator.h"
#include "knowledge/outline.h"

namespace landrace {
namespace {

constexpr int kFewestToLearnFrom = 6;
constexpr int kMostModelled = 160;
constexpr int kStarts = 3;    // The fittest kernels.
constexpr int kStrides = 3;   // From each, of one gene.
constexpr int kSettled = 12;  // Bounds the time that one call spends generating.
constexpr double kSlowdownOfAFailure = 3;

class ModelAscent final : public Emitter {
 public:
  explicit ModelAscent(const SearchView& view)
      : view_(view), state_(view.state), generator_(view.task, state_.binding().device()) {}

  std::vector<Arm> Arms() const override { return {{"ascent"}}; }
  Emission Propose(const std::string& arm, Rng& rng) override;
  // Until another emitter gives it more to go by.
  bool UsedUp() const override { return dry_at_ == state_.candidates().size(); }

 private:
  struct Prospect {
    Genome genome;
    int64_t parent = 0;
    float promise = 0;
  };

  absl::Status ReadGenomes();
  std::vector<GeneModel::Observation> Observations() const;
  void Ascend(int64_t start, std::vector<Prospect>& prospects);
  std::vector<Prospect> Settle(std::vector<Prospect> prospects);

  const SearchView& view_;
  const TaskState& state_;
  TaskGenerator generator_;
  GeneModel model_;
  int64_t seen_ = 0;
  std::map<int64_t, Genome> genomes_;  // By id.
  std::set<Genome> closed_;            // Proposed or rejected, or another name for such a one.
  int dry_at_ = -1;  // The count of candidates, all answered, at which it last had nothing.
};

absl::Status ModelAscent::ReadGenomes() {
  while (const proto::Candidate* candidate = state_.Find(seen_ + 1)) {
    LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, view_.proposal_of(*candidate));
    ++seen_;
    const Genome genome(proposal.genome().begin(), proposal.genome().end());
    closed_.insert(genome);
    if (!genome.empty() && !IsPlainGenome(genome)) genomes_[seen_] = genome;
  }
  return absl::OkStatus();
}

// The awaited, and then the fittest.
std::vector<GeneModel::Observation> ModelAscent::Observations() const {
  const std::vector<const proto::Candidate*> fittest = state_.Fittest(1);
  if (fittest.empty()) return {};
  std::vector<GeneModel::Observation> observations;
  for (const auto& [id, genome] : genomes_) {
    const proto::Candidate& candidate = *state_.Find(id);
    observations.push_back({genome});
    if (state_.unanswered().contains(id)) continue;
    observations.back().slowdown = candidate.has_search()
                                       ? Fitness(fittest[0]->search()) / Fitness(candidate.search())
                                       : kSlowdownOfAFailure;
  }
  std::ranges::stable_sort(observations, {}, &GeneModel::Observation::slowdown);
  observations.resize(std::min<size_t>(observations.size(), kMostModelled));
  return observations;
}

// Each stride takes the one-gene change of most promise. All that it passed by are prospects too.
void ModelAscent::Ascend(int64_t start, std::vector<Prospect>& prospects) {
  Genome at = genomes_.at(start);
  for (int stride = 0; stride < kStrides; ++stride) {
    const Genes genes = generator_.GenesOf(at);
    std::vector<Genome> changes;
    for (int g = 0; g < std::ssize(genes); ++g) {
      for (Genome& change : NearChanges(genes, g)) {
        if (!closed_.contains(change)) changes.push_back(std::move(change));
      }
    }
    if (changes.empty()) return;
    const std::vector<float> promise = model_.Promise(changes);
    at = changes[std::ranges::max_element(promise) - promise.begin()];
    for (size_t k = 0; k < changes.size(); ++k) {
      prospects.push_back({std::move(changes[k]), start, promise[k]});
    }
  }
}

// The generator may add, drop or move other genes, so the leading prospects are judged again as it
// makes them. Best first.
std::vector<ModelAscent::Prospect> ModelAscent::Settle(std::vector<Prospect> prospects) {
  std::ranges::stable_sort(prospects, std::greater(), &Prospect::promise);
  prospects.resize(std::min<size_t>(prospects.size(), kSettled));
  std::vector<Genome> settled;
  for (Prospect& prospect : prospects) {
    Genome genome = GenomeOf(generator_.GenesOf(prospect.genome));
    if (closed_.contains(genome)) closed_.insert(prospect.genome);
    prospect.genome = settled.emplace_back(std::move(genome));
  }
  const std::vector<float> promise = model_.Promise(settled);
  for (size_t k = 0; k < prospects.size(); ++k) prospects[k].promise = promise[k];
  std::ranges::stable_sort(prospects, std::greater(), &Prospect::promise);
  return prospects;
}

Emission ModelAscent::Propose(const std::string& /*arm*/, Rng& /*rng*/) {
  LR_RETURN_IF_ERROR(ReadGenomes());
  const std::vector<GeneModel::Observation> observations = Observations();
  const auto answered = [](const GeneModel::Observation& one) { return one.slowdown.has_value(); };
  if (std::ranges::count_if(observations, answered) >= kFewestToLearnFrom) {
    model_.Learn(observations);
    std::vector<Prospect> prospects;
    for (const proto::Candidate* start : state_.Fittest(kStarts)) {
      if (genomes_.contains(start->id())) Ascend(start->id(), prospects);
    }
    for (const Prospect& next : Settle(std::move(prospects))) {
      if (!closed_.insert(next.genome).second) continue;
      auto proposal = ProposalIfNew(generator_.Generate(next.genome), state_);
      if (!proposal) continue;
      proposal->set_parent(next.parent);
      proposal->set_island(state_.archive().IslandOf(*state_.Find(next.parent)));
      return proposal;
    }
  }
  if (state_.unanswered().empty()) dry_at_ = state_.candidates().size();
  return std::nullopt;
}

}  // namespace

std::unique_ptr<Emitter> MakeModelAscent(const SearchView& view) {
  return std::make_unique<ModelAscent>(view);
}

}  // namespace landrace
