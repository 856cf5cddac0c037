// A genome is a set of named choices, and a gene is one choice with its alternatives.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace landrace {

// Names are "OWNER.gene", where the owner is a stage or a boundary: {"y.threads": "256"}. The
// generator ignores names that it does not know, and defaults those that are missing.
using Genome = std::map<std::string, std::string>;

// The side of a kernel that a gene changes most. These are the archive's default axes.
enum class Trait { kNone, kMemory, kAlgorithm, kCoordination, kWorkPerThread };

struct Gene {
  std::string name;
  std::vector<std::string> values;  // At least two. Neighbours give similar kernels.
  int chosen = 0;                   // A position in `values`.
  Trait trait = Trait::kNone;
  int direction = 1;  // 1 if later values raise the trait, and -1 if they lower it.
};

// The chosen value of each.
inline Genome GenomeOf(const std::vector<Gene>& genes) {
  Genome genome;
  for (const Gene& gene : genes) genome[gene.name] = gene.values[gene.chosen];
  return genome;
}

}  // namespace landrace
