// Separates a model's thoughts from its answer, where the server has not.
#pragma once

#include "llm/chat.h"

namespace landrace {

// Moves <think> blocks and their like from the text to the reasoning. The first one's opening tag
// can be missing. One that never closes makes the reply cut off.
void SplitOffReasoning(ChatResult& result);

}  // namespace landrace
