// Other designs for the gradients and the bandit. One moves into the product once it is shown to
// pay.
#pragma once

#include <memory>
#include <string>

#include "emitters/emitter.h"

namespace landrace {

// Most gains are made within a cell, of which a gradient over cells knows nothing. This follows a
// model over genes instead, and so can change several at once.
std::unique_ptr<Emitter> MakeGeneGradient(const SearchView& view);

// Records are too rare to tell arms apart in a short search. Here a near miss counts too, and an
// arm's cost is its evaluations.
double DenseAdvantage(const TaskState& state, const std::string& arm);

}  // namespace landrace
