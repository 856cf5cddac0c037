// Orders a Fold stage's reductions into passes over the row.
#pragma once

#include <map>
#include <vector>

#include "generator/stage.h"

namespace landrace {

// A sum that needs another reduction's result, and yet can share its pass by correcting itself as
// that result moves: sum(exp(v - max(v))), or sum((v - mean(v))^2).
struct Follower {
  ValueId leader = 0;  // The fold of v.
  ValueId pivot = 0;   // What is subtracted from v: the leader itself, or the mean made from it.

  bool is_softmax() const { return leader == pivot; }
};

using Followers = std::map<ValueId, Follower>;

Followers FindFollowers(const Stage& stage);

// One sweep over the vectors that a thread holds. Threads trade scan totals between phases.
struct Phase {
  std::vector<ValueId> folds;  // Accumulated here.
  std::vector<ValueId> scans;  // Their terms are computed here.
  std::vector<StageStore> stores;
  std::vector<int> patches;  // Those that it reads; filled in by the plan.

  std::vector<ValueId> Roots(const Program& program) const;
};

struct Pass {
  std::vector<Phase> phases;

  std::vector<ValueId> folds() const;
  std::vector<ValueId> scans() const;
  std::vector<ValueId> Roots(const Program& program) const;
};

// Element outputs are all written in the last phase of the last pass, after which nothing is read.
std::vector<Pass> OrderPasses(const Stage& stage, const Followers& followers);

}  // namespace landrace
