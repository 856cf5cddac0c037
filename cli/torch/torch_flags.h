// The flags that say how a PyTorch file is read.
#pragma once

#include "cli/grammar.h"

namespace landrace {

struct TorchFlags {
  bool eval = false;
  bool tf32 = false;
  Flag tune_at;
};

// For every command that takes PyTorch files.
void DeclareTorchFlags(Grammar command, TorchFlags& flags);

// `landrace trace`, which prints the task file of a PyTorch file.
struct Invocation;
void DeclareTraceCommand(Grammar program, Invocation& in);

}  // namespace landrace
