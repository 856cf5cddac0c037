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

// Evidence from kernels with the same bottleneck counts most.
Leanings LeaningsFor(const Advice& advice, const Task& task, const std::vector<Gene>& genes,
                     proto::Bottleneck bottleneck);

// No leaning if there are none.
Leaning LeaningAt(const Leanings* leanings, int gene, int value);

}  // namespace landrace
