// The flags that say how a PyTorch file is read.
#pragma once

#include "cli/grammar.h"

namespace landrace {

struct TorchFlags {
  bool eval = false;
};

}  // namespace landrace
