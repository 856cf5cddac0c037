// The `llm` emitter: asks a model for kernels, and proposes its answers. See docs/prompts.md.
// Its code is in emitters/llm/.
#pragma once

#include <memory>

#include "emitters/emitter.h"

namespace landrace {

// Without a model it is used up from the start.
std::unique_ptr<Emitter> MakeLlmEmitter(const SearchView& view);

}  // namespace landrace
