// The flags by which coordinators, workers and clients find and trust each other.
#pragma once

#include "cli/grammar.h"

namespace landrace {

struct ServiceFlags {
  Flag token_file;
};

}  // namespace landrace
