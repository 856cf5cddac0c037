// The one way in which the generator makes a choice. It records what was on offer.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "generator/genome.h"

namespace landrace {

class GeneReader {
 public:
  explicit GeneReader(const Genome& genome) : genome_(genome) {}

  // `values` ascend and are not empty. `preferred` need not be among them: the nearest is taken.
  int64_t Number(const std::string& name, const std::vector<int64_t>& values, int64_t preferred,
                 Trait trait = Trait::kNone, int direction = 1);
  // If `preferred` is not among `values`, the first is preferred.
  std::string Word(const std::string& name, const std::vector<std::string>& values,
                   const std::string& preferred, Trait trait = Trait::kNone, int direction = 1);

  // From here on every choice takes its preferred value, and is no gene.
  void Freeze() { frozen_ = true; }

  const std::vector<Gene>& genes() const { return genes_; }
  std::vector<Gene> TakeGenes() && { return std::move(genes_); }

 private:
  const std::string* Requested(const std::string& name) const;
  void Record(Gene gene);

  const Genome& genome_;
  std::vector<Gene> genes_;
  bool frozen_ = false;
};

// 1, 2, 4, ... within low .. high; just `low` if there is none.
std::vector<int64_t> PowersOfTwo(int64_t low, int64_t high);
int64_t NextPowerOfTwo(int64_t value);

}  // namespace landrace
