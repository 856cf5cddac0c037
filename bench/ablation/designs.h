// The designs of the gradients and the bandit that the product does not have.
#pragma once

#include <memory>
#include <string>

#include "emitters/emitter.h"

namespace landrace {

// The schedule emitter without its `sum` arm, so that only gradients over cells steer it.
std::unique_ptr<Emitter> MakeScheduleWithoutSums(const SearchView& view);

// Most gains are made within a cell, of which a gradient over cells knows nothing. This follows a
// model over genes instead, and so can change several at once.
std::unique_ptr<Emitter> MakeModelAscent(const SearchView& view);

// Records are too rare to tell arms apart in a short search. Here a near miss counts too, and an
// arm's cost is its evaluations.
double DenseAdvantage(const TaskState& state, const std::string& arm);
// A small arm has about five results in a search. Here all but `neighbour` share one record.
double PooledAdvantage(const TaskState& state, const std::string& arm);

}  // namespace landrace
