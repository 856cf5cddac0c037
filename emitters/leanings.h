// What earlier searches expect of each one-gene change to a kernel.
#pragma once

#include <cstdint>
#include <vector>

#include "generator/genome.h"
#include "proto/evaluation.pb.h"
#include "task/task.h"

namespace landrace {

struct Advice;

struct Leaning {
  double gain = 0;        // A logarithm.
  double confidence = 0;  // From 0, with no evidence, toward 1.
  uint64_t insight = 0;   // The one with most say.
};

// By gene and value. Empty where nothing is known.
using Leanings = std::vector<std::vector<Leaning>>;

// Evidence from kernels with the same bottleneck counts most, if one is given.
Leanings LeaningsFor(const Advice& advice, const Task& task, const std::vector<Gene>& genes,
                     proto::Bottleneck bottleneck);

// The seeds after the first are changes to it, whose genes these are. Those that lost much or
// failed are left to mutations. The rest keep the generator's order, which is a hedge against wrong
// advice.
void DropLosingSeeds(const std::vector<Gene>& genes, const Leanings& leanings,
                     std::vector<Genome>& seeds);

// No leaning if there are none.
Leaning LeaningAt(const Leanings* leanings, int gene, int value);

}  // namespace landrace
