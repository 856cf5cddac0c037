// The simple searches that MAP-Elites is measured against. Each has the schedule emitter's space,
// its opening of the generator's guesses, and its walk as a last resort.
#pragma once

#include <memory>

#include "emitters/emitter.h"

namespace landrace {

// Draws each gene evenly from its values, whatever the results so far.
std::unique_ptr<Emitter> MakeRandomSampling(const SearchView& view);

// Takes any of the generator's guesses, keeps its choices for the whole program, and draws each
// other gene anew with a chance of a third, whatever the results so far.
std::unique_ptr<Emitter> MakeGuidedSampling(const SearchView& view);

// Tries the one-gene changes of the fittest kernel, the smallest first and otherwise in random
// order, and moves as soon as one is fitter. With none left it turns to the next fittest.
// Until two kernels have a time, it also starts from the guesses that are awaited, in order.
std::unique_ptr<Emitter> MakeHillClimbing(const SearchView& view);

}  // namespace landrace
