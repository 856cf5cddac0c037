// The genes of a search's candidates, and what each change to them gained.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "emitters/emitter.h"
#include "emitters/mutations.h"

namespace landrace {

class Pedigree {
 public:
  struct Change {
    const Genes* before = nullptr;
    Genome after;
    double gain = 0;      // A bounded logarithm of the ratio of their fitnesses.
    bool failed = false;  // Its gain is then the least.
    bool of_one_gene = false;
  };

  Pedigree(const SearchView& view, std::function<Genes(const Genome&)> genes_of);

  // Seeds count as changes to this kernel, whichever emitter proposes it.
  void SetFirstGuess(const proto::Kernel& kernel);
  // Saves reading the next candidate back from the log.
  void Expect(const proto::Proposal& proposal);

  // Empty for a kernel that was not generated. They last as long as this object.
  absl::StatusOr<const Genes*> GenesOf(int64_t id);
  // Each of the schedule emitter's changes to a correct kernel, once both have a result.
  absl::StatusOr<std::vector<Change>> TakeChanges();

 private:
  absl::StatusOr<Genome> StoredGenome(int64_t id) const;
  void NoteNewCandidates();

  const SearchView& view_;
  const TaskState& state_;
  const std::function<Genes(const Genome&)> genes_of_;
  uint64_t first_guess_source_ = 0;
  int64_t first_guess_ = 0;
  int64_t seen_;  // Changes up to this id have been taken, or are in `awaited_`.
  std::vector<int64_t> awaited_;
  std::map<int64_t, Genome> expected_;
  std::map<int64_t, Genes> genes_;
};

}  // namespace landrace
