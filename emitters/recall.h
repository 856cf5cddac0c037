// The recall emitter: starts a task from the winners of similar ones, fitted to its sizes.
#pragma once

#include <memory>

#include "emitters/emitter.h"

namespace landrace {

// Without an advisor, or with no recipes from it, it has nothing.
std::unique_ptr<Emitter> MakeRecallEmitter(const SearchView& view);

}  // namespace landrace
