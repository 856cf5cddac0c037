#include "bench/ablation/controls.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "emitters/generated.h"
#include "emitters/mutations.h"
#include "emitters/schedule.h"

namespace landrace {
namespace {

// Draws are often illegal or known, and only a space that is nearly used up should be walked.
constexpr int kDrawsBeforeAWalk = 50;

// The schedule emitter, with one arm in place of all those that are drawn.
class Control : public Emitter {
 public:
  Control(const SearchView& view, std::string arm)
      : view_(view),
        schedule_(MakeScheduleEmitter(view)),
        generator_(view.task, view.state.binding().device()),
        arm_(std::move(arm)) {}

  std::vector<Arm> Arms() const final {
    std::vector<Arm> arms = schedule_->Arms();
    std::erase_if(arms, [](const Arm& arm) { return arm.turn == Arm::Turn::kShared; });
    arms.push_back({arm_});
    return arms;
  }
  Emission Propose(const std::string& arm, Rng& rng) final {
    if (arm == arm_) return Search(rng);
    // A result that is on its way may give a better use for the evaluation.
    if (arm == "walk" && !view_.state.unanswered().empty()) return std::nullopt;
    return schedule_->Propose(arm, rng);
  }
  bool UsedUp() const final { return schedule_->UsedUp(); }

 protected:
  virtual Emission Search(Rng& rng) = 0;

  std::optional<proto::Proposal> IfNew(const Genome& genome) {
    return ProposalIfNew(generator_.Generate(genome), view_.state);
  }

  const SearchView& view_;
  const std::unique_ptr<Emitter> schedule_;
  TaskGenerator generator_;

 private:
  std::string arm_;
};

class RandomSampling final : public Control {
 public:
  explicit RandomSampling(const SearchView& view) : Control(view, "sample") {}

 private:
  Emission Search(Rng& rng) override {
    for (int attempt = 0; attempt < kDrawsBeforeAWalk; ++attempt) {
      LR_ASSIGN_OR_RETURN(auto proposal, schedule_->Propose("sample", rng));
      if (proposal) return proposal;
    }
    return std::nullopt;
  }
};

class GuidedSampling final : public Control {
 public:
  explicit GuidedSampling(const SearchView& view)
      : Control(view, "vary"), guesses_(SeedGenomes(view.task, view.state.binding().device())) {}

 private:
  Emission Search(Rng& rng) override {
    for (int attempt = 0; attempt < kDrawsBeforeAWalk; ++attempt) {
      Genome genome = guesses_[DrawBelow(guesses_.size(), rng)];
      for (const Gene& gene : generator_.GenesOf(genome)) {
        if (gene.name.starts_with("program.") || !DrawChance(1.0 / 3, rng)) continue;
        genome[gene.name] = gene.values[DrawBelow(gene.values.size(), rng)];
      }
      if (auto proposal = IfNew(genome)) return proposal;
    }
    return std::nullopt;
  }

  std::vector<Genome> guesses_;
};

// The last is the first to try. A number's size of change is its count of steps, and a word's is 1.
// As in the product, other genes first keep their values for a number, and follow a word.
std::vector<Genome> OneGeneChanges(const Genes& genes, Rng& rng) {
  std::vector<std::pair<int, Genome>> sized;
  for (int g = 0; g < std::ssize(genes); ++g) {
    const bool numeric = IsNumeric(genes[g]);
    for (int value = 0; value < std::ssize(genes[g].values); ++value) {
      if (value == genes[g].chosen) continue;
      const int size = numeric ? std::abs(value - genes[g].chosen) : 1;
      sized.emplace_back(size, WithValue(genes, g, value, !numeric));
      sized.emplace_back(size + 1, WithValue(genes, g, value, numeric));
    }
  }
  std::shuffle(sized.begin(), sized.end(), rng);
  std::stable_sort(sized.begin(), sized.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Genome> changes;
  for (auto& [size, genome] : sized) changes.push_back(std::move(genome));
  return changes;
}

class HillClimbing final : public Control {
 public:
  explicit HillClimbing(const SearchView& view) : Control(view, "climb") {}

 private:
  Emission Search(Rng& rng) override {
    const TaskState& state = view_.state;
    std::vector<const proto::Candidate*> centres = state.Fittest(state.candidates().size());
    if (centres.size() < 2) {
      for (const int64_t id : state.unanswered()) {
        if (state.Find(id)->opening()) centres.push_back(state.Find(id));
      }
    }
    for (const proto::Candidate* centre : centres) {
      LR_ASSIGN_OR_RETURN(auto proposal, NextChange(*centre, rng));
      if (proposal) return proposal;
    }
    return std::nullopt;
  }

  Emission NextChange(const proto::Candidate& centre, Rng& rng) {
    const auto [entry, is_new] = untried_.try_emplace(centre.id());
    std::vector<Genome>& untried = entry->second;
    if (is_new) {
      LR_ASSIGN_OR_RETURN(const proto::Proposal own, view_.proposal_of(centre));
      untried = OneGeneChanges(generator_.GenesOf({own.genome().begin(), own.genome().end()}), rng);
    }
    while (!untried.empty()) {
      std::optional<proto::Proposal> proposal = IfNew(untried.back());
      untried.pop_back();
      if (!proposal) continue;
      proposal->set_parent(centre.id());
      return proposal;
    }
    return std::nullopt;
  }

  std::map<int64_t, std::vector<Genome>> untried_;  // By centre.
};

}  // namespace

std::unique_ptr<Emitter> MakeRandomSampling(const SearchView& view) {
  return std::make_unique<RandomSampling>(view);
}

std::unique_ptr<Emitter> MakeGuidedSampling(const SearchView& view) {
  return std::make_unique<GuidedSampling>(view);
}

std::unique_ptr<Emitter> MakeHillClimbing(const SearchView& view) {
  return std::make_unique<HillClimbing>(view);
}

}  // namespace landrace
