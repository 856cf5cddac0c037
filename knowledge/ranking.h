// Which insights answer a query best. Pure.
#pragma once

#include <cstdint>
#include <vector>

#include "knowledge/insights.h"

namespace landrace {

// How much a reader gains by knowing of it, going by its effect and its evidence. It is 0 for a
// technique that did not help, or with `pitfalls` for one that neither lost nor failed.
double Usefulness(const Tally& tally, bool pitfalls);

// From the similarity of the workloads and the relevance of the text, each from 0 to 1.
double QueryScore(double similarity, double text_relevance, double usefulness);

struct RankedInsight {
  double score = 0;
  uint64_t id = 0;
  int technique = 0;
  int subject = 0;
  int entry = 0;  // For the caller.

  bool Beats(const RankedInsight& other) const {
    return score != other.score ? score > other.score : id < other.id;
  }
};

// The best `count`, which is at least 1: best first, with each technique once. Alternatives to one
// that is listed fall far back, so that the list covers many sides of a kernel.
std::vector<RankedInsight> BestInsights(const std::vector<RankedInsight>& scored, int count);

}  // namespace landrace
