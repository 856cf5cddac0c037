#include "emitters/pedigree.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "archive/content_hash.h"
#include "archive/fitness.h"
#include "emitters/generated.h"
#include "knowledge/changes.h"

namespace landrace {
namespace {

constexpr int kResultsRecalled = 500;  // On a resume.
constexpr double kLargestGain = 0.3;  // One change that ruins or rescues a kernel says little more.

}  // namespace

Pedigree::Pedigree(const SearchView& view, std::function<Genes(const Genome&)> genes_of)
    : view_(view),
      state_(view.state),
      genes_of_(std::move(genes_of)),
      seen_(std::max(state_.candidates().size() - kResultsRecalled, 0)) {}

void Pedigree::SetFirstGuess(const proto::Kernel& kernel) {
  first_guess_source_ = SourceHash(kernel);
}

void Pedigree::Expect(const proto::Proposal& proposal) {
  if (proposal.parent() == 0) return;
  expected_[state_.candidates().size() + 1] = {proposal.genome().begin(), proposal.genome().end()};
}

absl::StatusOr<Genome> Pedigree::StoredGenome(int64_t id) const {
  if (const auto own = expected_.find(id); own != expected_.end()) return own->second;
  LR_ASSIGN_OR_RETURN(const proto::Proposal proposal, view_.proposal_of(*state_.Find(id)));
  return Genome(proposal.genome().begin(), proposal.genome().end());
}

absl::StatusOr<const Genes*> Pedigree::GenesOf(int64_t id) {
  const auto [entry, is_new] = genes_.try_emplace(id);
  if (is_new) {
    LR_ASSIGN_OR_RETURN(const Genome genome, StoredGenome(id));
    if (!genome.empty()) entry->second = genes_of_(genome);
  }
  return &entry->second;
}

void Pedigree::NoteNewCandidates() {
  while (const proto::Candidate* next = state_.Find(seen_ + 1)) {
    ++seen_;
    if (next->source_hash() == first_guess_source_) {
      first_guess_ = seen_;
    } else if (next->emitter() == kScheduleEmitter &&
               (next->parent() != 0 || next->arm() == "seed")) {
      awaited_.push_back(seen_);
    }
  }
}

absl::StatusOr<std::vector<Pedigree::Change>> Pedigree::TakeChanges() {
  NoteNewCandidates();
  std::vector<Change> changes;
  for (const int64_t id : std::exchange(awaited_, {})) {
    const proto::Candidate& child = *state_.Find(id);
    const int64_t base_id = child.parent() != 0 ? child.parent() : first_guess_;
    if (state_.unanswered().contains(id) || state_.unanswered().contains(base_id)) {
      awaited_.push_back(id);
      continue;
    }
    const proto::Candidate* base = state_.Find(base_id);
    if (base != nullptr && base->has_search()) {
      Change& change = changes.emplace_back();
      LR_ASSIGN_OR_RETURN(change.before, GenesOf(base_id));
      LR_ASSIGN_OR_RETURN(change.after, StoredGenome(id));
      change.gain = std::clamp(std::log(Fitness(child.search()) / Fitness(base->search())),
                               -kLargestGain, kLargestGain);
      change.failed = !child.has_search();
      change.of_one_gene = ChangesOneGene(child.arm());
    }
    expected_.erase(id);
  }
  return changes;
}

}  // namespace landrace
